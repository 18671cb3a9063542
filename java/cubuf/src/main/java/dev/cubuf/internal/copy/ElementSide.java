package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import dev.cubuf.internal.jni.Native.ReachCode;
import dev.cubuf.internal.jvm.ArrayCalls;
import dev.cubuf.internal.jvm.HeapBuffers;
import java.nio.Buffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A run of elements in an array or an NIO buffer. */
public class ElementSide implements HostSide {
  /** For fewer bytes, the way into native code costs more than it saves. */
  private static final int LEAST_TO_MOVE_NATIVELY = 32 << 10;

  /** A smaller target is likely to be in the caches. */
  private static final int LEAST_TO_FETCH = 4 << 20;

  public final Element element;
  public final int count;
  final Buffer elements;
  final int first;

  private final boolean movesNatively;

  public ElementSide(Element element, Object array, int first, int count) {
    this(element, element.wrap(array), first, count);
  }

  ElementSide(Element element, Buffer elements, int first, int count) {
    Objects.checkFromIndexSize(first, count, elements.limit());
    this.element = element;
    this.elements = elements;
    this.first = first;
    this.count = count;
    // Only an array: native code would crash on a mapping whose file has been truncated.
    this.movesNatively =
        byteSize() >= LEAST_TO_MOVE_NATIVELY && elements.hasArray() && ArrayCalls.isLinked();
  }

  @Override
  public final long byteSize() {
    return (long) count * element.bytes;
  }

  @Override
  public boolean isOnHeap() {
    return !elements.isDirect();
  }

  @Override
  public String label() {
    return "array";
  }

  @Override
  public @Nullable ElementType elementType() {
    return element.type;
  }

  @Override
  public int elementBytes() {
    return element.bytes;
  }

  @Override
  public int reach() {
    return movesNatively ? ReachCode.NATIVE : ReachCode.BULK_MOVES;
  }

  @Override
  public void visitArrays(ArrayVisitor visitor) {
    long skipped = (long) first * element.bytes;
    if (elements.hasArray()) {
      long start = (long) elements.arrayOffset() * element.bytes;
      visitor.visit(elements.array(), start + skipped, byteSize());
      return;
    }
    Object hidden = elements.isDirect() ? null : HeapBuffers.arrayOf(elements);
    if (hidden != null) {
      Buffer whole = (hidden instanceof byte[] ? Element.BYTE : element).wrap(hidden);
      visitor.visit(hidden, HeapBuffers.bytesBetween(whole, elements) + skipped, byteSize());
    }
  }

  @Override
  public void move(Piece piece, Direction direction) {
    int index = first + (int) (piece.at() / element.bytes);
    int length = piece.bytes() / element.bytes;
    boolean isUpload = direction == Direction.UPLOAD;
    if (movesNatively) {
      Buffer own = elements.slice(index, length);
      Buffer staged = piece.buffer();
      ArrayCalls.move(
          isUpload ? own : staged, isUpload ? staged : own, piece.bytes(), piece.method());
      return;
    }
    Buffer staged = element.view(piece.buffer());
    if (!isUpload && byteSize() >= LEAST_TO_FETCH && elements.hasArray()) {
      piece.fetched =
          ArrayLines.fetch(elements.array(), element.bytes, elements.arrayOffset() + index, length);
    }
    element.move(direction, elements, index, staged, 0, length);
  }
}
