package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import dev.cubuf.internal.jni.Native;
import java.nio.Buffer;
import org.jspecify.annotations.Nullable;

/** The remaining elements of an NIO buffer, as a side of a pipeline. */
public final class BufferChunks implements ChunkedSide {
  private final Buffer original;
  private final NioSide data;
  private final @Nullable ElementType type;
  private final long count;

  /** The buffer's own elements in each of this side's. */
  private final int scale;

  /** Only a ByteBuffer may have a type given. */
  public BufferChunks(Buffer buffer, @Nullable ElementType given, boolean writes) {
    this.original = buffer;
    this.data = writes ? NioSide.writing(buffer) : NioSide.reading(buffer);
    if (data.isConfined()) {
      throw new IllegalArgumentException(
          "The buffer is confined to this thread; a pipeline needs one of a shared arena");
    }
    this.type = data.element == Element.BYTE ? given : data.element.type;
    this.scale = given == null ? 1 : given.byteSize();
    this.count =
        given == null ? data.count : ChunkedSide.wholeElements("The ByteBuffer", data.count, given);
  }

  @Override
  public @Nullable ElementType type() {
    return type;
  }

  @Override
  public long count() {
    return count;
  }

  @Override
  public HostSide chunk(int place, long offset, int count) {
    return NioSide.reading(data.elements.slice(data.first + (int) offset * scale, count * scale));
  }

  @Override
  public void commit(long count) {
    original.position(data.first + (int) count * scale);
  }

  /** Whether a chunk of this side shares bytes with a different chunk of the other. */
  boolean collidesWith(BufferChunks other, int chunkElements, int otherChunkElements) {
    Buffer mine = data.elements;
    Buffer theirs = other.data.elements;
    boolean comparable =
        mine.isDirect()
            ? theirs.isDirect()
            : mine.hasArray() && theirs.hasArray() && mine.array() == theirs.array();
    if (!comparable || count <= chunkElements) {
      return false;
    }
    long ahead = other.start() - start();
    boolean inPlace =
        ahead == 0
            && (long) chunkElements * elementBytes()
                == (long) otherChunkElements * other.elementBytes();
    return !inPlace && ahead < data.byteSize() && -ahead < other.data.byteSize();
  }

  /** An address, or an offset in bytes into the backing array. */
  private long start() {
    Buffer elements = data.elements;
    long size = data.element.bytes;
    long base = elements.isDirect() ? Native.addressOf(elements) : elements.arrayOffset() * size;
    return base + data.first * size;
  }
}
