package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.ReachCode;
import dev.cubuf.internal.jvm.DirectBuffers;
import dev.cubuf.internal.jvm.Segments;
import dev.cubuf.internal.memory.AddressBook;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.Registrations;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The remaining elements of a user's NIO buffer. */
public final class NioSide extends ElementSide {
  private static final int LEAST_TO_INSPECT = 256 << 10;

  private final Buffer original;
  private final long address;
  private final @Nullable Region viewed;

  /** Whether native code may touch it, if it has enough bytes to be worth asking. */
  private final boolean isPlain;

  private NioSide(Buffer original, Buffer snapshot) {
    super(Element.of(snapshot), snapshot, snapshot.position(), snapshot.remaining());
    this.original = original;
    this.address =
        elements.isDirect() ? Native.addressOf(elements) + (long) first * element.bytes : 0;
    this.viewed = findViewed();
    this.isPlain =
        byteSize() >= LEAST_TO_INSPECT
            && viewed == null
            && !swapsBytes()
            && DirectBuffers.OF_THIS_JVM.isPlain(elements);
  }

  public static NioSide reading(Buffer source) {
    return new NioSide(source, source.duplicate());
  }

  public static NioSide writing(Buffer target) {
    if (target.isReadOnly()) {
      throw new ReadOnlyBufferException();
    }
    return reading(target);
  }

  private @Nullable Region findViewed() {
    if (!elements.isDirect() || count == 0) {
      return null;
    }
    Region found = AddressBook.find(address, byteSize());
    // A buffer of a closed arena throws here. It must, and after the search: its address may
    // belong to another allocation by now. Touching managed memory would move a page, or kill the
    // process where access is exclusive.
    if (found == null || !isManaged(found) || !Segments.isKnownOpen(elements)) {
      touch(first);
    }
    if (found == null && AddressBook.overlaps(address, byteSize())) {
      throw new IllegalArgumentException(
          "The NIO buffer is not within one registration but overlaps one, so its copy could not be"
              + " ordered; copy the parts separately");
    }
    return found;
  }

  private static boolean isManaged(Region region) {
    return region.allocation.kind == MemoryKind.MANAGED;
  }

  @Override
  public @Nullable ClosedWork closedWork() {
    BooleanSupplier areIdle =
        elements.isDirect() && viewed == null
            ? Registrations.whenClosedAreIdle(address, byteSize())
            : null;
    return areIdle == null ? null : new ClosedWork(areIdle);
  }

  /**
   * On Arm, Java 17 crashes if a bulk copy runs off the end of a truncated file mapping, but throws
   * for a single element. Truncation takes the last one first.
   */
  @Override
  public void open() {
    if (elements.isDirect() && count > 0 && !isPlain && viewed == null) {
      touch(first + count - 1);
    }
  }

  private void touch(int index) {
    element.move(elements, index, element.view(ByteBuffer.allocate(element.bytes)), 0, 1);
    DirectBuffers.raiseMappingFault();
  }

  @Override
  public int reach() {
    return isPlain ? ReachCode.NATIVE : super.reach();
  }

  @Override
  public void move(Piece piece, Direction direction) {
    if (isPlain) {
      long own = address + piece.at();
      boolean isUpload = direction == Direction.UPLOAD;
      Native.moveBytes(
          isUpload ? own : piece.address(),
          isUpload ? piece.address() : own,
          piece.bytes(),
          piece.method());
      Region.keepAlive(elements);
      return;
    }
    if (viewed != null
        && isManaged(viewed)
        && viewed.heap().hardware.needsExclusiveManagedAccess()) {
      int swapped = swapsBytes() ? element.bytes : 1;
      Native.moveThroughDriver(
          viewed.wire(), piece.at(), piece.address(), piece.bytes(), direction.code, swapped);
      return;
    }
    super.move(piece, direction);
    if (elements.isDirect()) {
      DirectBuffers.raiseMappingFault();
    }
  }

  public void advance() {
    original.position(first + count);
  }

  @Override
  public String label() {
    return "NIO buffer";
  }

  @Override
  public @Nullable ElementType elementType() {
    return element == Element.BYTE ? null : element.type;
  }

  @Override
  public @Nullable Region viewedRegion() {
    return viewed;
  }

  @Override
  public boolean swapsBytes() {
    return element.isSwapped(elements);
  }

  @Override
  public boolean isConfined() {
    return !isPlain && Segments.isConfined(elements);
  }
}
