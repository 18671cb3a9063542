package dev.cubuf;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import org.jspecify.annotations.Nullable;

/** The remaining elements of a user's NIO buffer. */
final class NioData extends ElementData {
  private static final int LEAST_TO_INSPECT = 256 << 10;
  private static volatile int one = 1;

  @SuppressWarnings("UnusedVariable")
  private static volatile byte @Nullable [][] unused;

  private final Buffer original;
  private final long address;
  private final @Nullable Region viewed;

  /** The same bytes, if there are enough to be worth it and native code may touch them. */
  private final @Nullable ByteBuffer plain;

  private NioData(Buffer original, Buffer snapshot) {
    super(Element.of(snapshot), snapshot, snapshot.position(), snapshot.remaining());
    this.original = original;
    this.address =
        elements.isDirect() ? Native.addressOf(elements) + (long) first * element.bytes : 0;
    this.viewed = findViewed();
    this.plain =
        byteSize() >= LEAST_TO_INSPECT && !element.isSwapped(elements)
            ? DirectBuffers.plainBytes(elements, byteSize())
            : null;
  }

  static NioData reading(Buffer source) {
    return new NioData(source, source.duplicate());
  }

  static NioData writing(Buffer target) {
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
    // belong to another allocation by now.
    touch(first);
    if (found == null && AddressBook.overlaps(address, byteSize())) {
      throw new IllegalArgumentException(
          "The NIO buffer is not within one registration but overlaps one, so its copy could not be"
              + " ordered; copy the parts separately");
    }
    return found;
  }

  /**
   * For a blocking copy: work may still be queued on a registration of these bytes that is closed.
   */
  NioData afterClosedRegistrations() {
    if (elements.isDirect() && viewed == null) {
      Registrations.awaitClosed(address, byteSize());
    }
    return this;
  }

  /**
   * On Arm, Java 17 crashes if a bulk copy runs off the end of a truncated file mapping, but throws
   * for a single element. Truncation takes the last one first.
   */
  @Override
  public void open() {
    if (elements.isDirect() && count > 0 && plain == null && viewed == null) {
      touch(first + count - 1);
    }
  }

  private void touch(int index) {
    element.move(elements, index, element.view(ByteBuffer.allocate(element.bytes)), 0, 1);
    raiseFault();
  }

  /**
   * Touching a truncated file mapping throws {@link InternalError}, but HotSpot raises it only at
   * the thread's next call into the VM, which might be in a {@code finally} block. Making an array
   * of arrays whose size is not constant is such a call.
   */
  @Override
  public void raiseFault() {
    if (elements.isDirect() && plain == null) {
      unused = new byte[one][one - 1];
    }
  }

  @Override
  public void streamInto(ByteBuffer piece, long at) {
    if (plain == null) {
      super.streamInto(piece, at);
    } else {
      Native.streamInto(plain.slice((int) at, piece.capacity()), piece);
    }
  }

  @Override
  public void streamFrom(ByteBuffer piece, long at) {
    if (plain == null) {
      super.streamFrom(piece, at);
    } else {
      Native.streamInto(piece, plain.slice((int) at, piece.capacity()));
    }
  }

  @Override
  public boolean streamsInOneStep() {
    return plain != null || super.streamsInOneStep();
  }

  @Override
  public boolean isInMemory() {
    return plain != null || super.isInMemory();
  }

  @Override
  public boolean canPrefetch() {
    return elements.isDirect() ? PREFETCH_HELPS : super.canPrefetch();
  }

  @Override
  public void prefetchToRead(ByteBuffer piece, long at) {
    if (elements.isDirect()) {
      Native.prefetchBoth(address + at, piece);
    } else {
      super.prefetchToRead(piece, at);
    }
  }

  @Override
  public void prefetchToWrite(long at, int bytes) {
    if (elements.isDirect()) {
      Native.prefetchTarget(address + at, bytes);
    } else {
      super.prefetchToWrite(at, bytes);
    }
  }

  void advance() {
    original.position(first + count);
  }

  @Override
  public String label() {
    return "NIO buffer";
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
    return Segments.isConfined(elements);
  }
}
