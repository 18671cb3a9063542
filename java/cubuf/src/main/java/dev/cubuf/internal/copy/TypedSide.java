package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import dev.cubuf.internal.memory.Region;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A side as elements of a type, of which {@code firstIndex} came in earlier copies. */
public record TypedSide(HostSide bytes, ElementType elementType, long firstIndex)
    implements HostSide {
  /** As native code words it. */
  private static final Pattern INDEX = Pattern.compile("(?<=^Element )\\d+");

  public static void requireConvertible(ElementType from, ElementType to) {
    Match.requireConvertible(from, to);
  }

  @Override
  public ArithmeticException renumber(ArithmeticException misfit) {
    return new ArithmeticException(
        INDEX
            .matcher(String.valueOf(misfit.getMessage()))
            .replaceFirst(index -> Long.toString(firstIndex + Long.parseLong(index.group()))));
  }

  @Override
  public long byteSize() {
    return bytes.byteSize();
  }

  @Override
  public boolean isOnHeap() {
    return bytes.isOnHeap();
  }

  @Override
  public String label() {
    return bytes.label();
  }

  @Override
  public void move(Piece piece, Direction direction) {
    bytes.move(piece, direction);
  }

  @Override
  public int reach() {
    return bytes.reach();
  }

  @Override
  public @Nullable Region viewedRegion() {
    return bytes.viewedRegion();
  }

  @Override
  public @Nullable ClosedWork closedWork() {
    return bytes.closedWork();
  }

  @Override
  public void visitArrays(ArrayVisitor visitor) {
    bytes.visitArrays(visitor);
  }

  @Override
  public boolean swapsBytes() {
    return bytes.swapsBytes();
  }

  @Override
  public int elementBytes() {
    return elementType.byteSize();
  }

  @Override
  public void open() {
    bytes.open();
  }
}
