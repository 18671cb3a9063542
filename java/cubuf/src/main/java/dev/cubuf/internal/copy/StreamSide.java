package dev.cubuf.internal.copy;

import dev.cubuf.CudaInterruptedException;
import dev.cubuf.internal.jvm.Daemons;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Region;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channel;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.SelectableChannel;
import java.nio.channels.WritableByteChannel;
import java.util.List;
import java.util.Objects;

/** The next bytes of a caller's stream or channel, which stays open. */
public final class StreamSide extends IoSide {
  /** It stays in a core's cache, and so does the JDK's native copy of it. */
  private static final int HEAP_BUFFER_BYTES = 64 << 10;

  /** A wrapper may move nothing now and then, as while it takes in a header. */
  static final int MOST_EMPTY_CALLS = 100;

  /** One read or write of a buffer's remaining bytes. Returns the count, or -1 at the end. */
  private interface Call {
    int move(ByteBuffer bytes) throws IOException;
  }

  /** The stream or channel. */
  final Object stream;

  private final String label;
  private final Call call;
  private final boolean needsHeapBuffer;
  private byte[] heapBuffer = {};
  private long movedBytes;
  private boolean isExempt;

  private StreamSide(
      Object stream, String label, Call call, boolean needsHeapBuffer, Region region) {
    super(region.byteSize());
    this.stream = stream;
    this.label = label;
    this.call = call;
    this.needsHeapBuffer = needsHeapBuffer;
  }

  public static StreamSide reading(InputStream source, Region target) {
    Objects.requireNonNull(source, "source");
    return new StreamSide(
        source,
        "stream",
        bytes ->
            source.read(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining()),
        true,
        target);
  }

  public static StreamSide writing(OutputStream target, Region source) {
    Objects.requireNonNull(target, "target");
    Call write =
        bytes -> {
          target.write(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining());
          return bytes.remaining();
        };
    return new StreamSide(target, "stream", write, true, source);
  }

  public static StreamSide reading(ReadableByteChannel source, Region target) {
    return ofChannel(Objects.requireNonNull(source, "source"), source::read, target);
  }

  public static StreamSide writing(WritableByteChannel target, Region source) {
    return ofChannel(Objects.requireNonNull(target, "target"), target::write, source);
  }

  private static StreamSide ofChannel(Channel channel, Call call, Region region) {
    if (channel instanceof SelectableChannel selectable && !selectable.isBlocking()) {
      throw new IllegalArgumentException(
          "The channel is non-blocking; call configureBlocking(true) first");
    }
    return new StreamSide(channel, "channel", call, !maySeeStagingMemory(channel), region);
  }

  @Override
  public String label() {
    return label;
  }

  @Override
  public boolean isSequential() {
    return true;
  }

  @Override
  public void open() {
    if (needsHeapBuffer) {
      heapBuffer = new byte[(int) Math.min(byteSize(), HEAP_BUFFER_BYTES)];
    }
    if (future != null) {
      Daemons.TASKS.beginExemption();
      isExempt = true;
    }
  }

  @Override
  public void move(Piece piece, Direction direction) {
    ActionScope.run(
        List.of(),
        () -> {
          try {
            if (needsHeapBuffer) {
              moveThroughHeap(piece.buffer(), direction);
            } else {
              moveAll(piece.buffer(), piece.bytes());
            }
          } catch (IOException e) {
            throw unchecked(e);
          }
        });
  }

  private void moveThroughHeap(ByteBuffer staged, Direction direction) throws IOException {
    while (staged.hasRemaining()) {
      int count = Math.min(staged.remaining(), heapBuffer.length);
      if (direction == Direction.DOWNLOAD) {
        staged.get(heapBuffer, 0, count);
      }
      moveAll(ByteBuffer.wrap(heapBuffer), count);
      if (direction == Direction.UPLOAD) {
        staged.put(heapBuffer, 0, count);
      }
    }
  }

  private void moveAll(ByteBuffer bytes, int count) throws IOException {
    for (int done = 0, emptyCalls = 0; done < count; ) {
      stopIfAsked();
      int moved = call.move(bytes.limit(count).position(done));
      emptyCalls = moved == 0 ? emptyCalls + 1 : 0;
      if (moved < 0) {
        throw new EOFException("The " + label + " ended after " + progress());
      } else if (moved > count - done) {
        throw new IOException(
            "The " + label + " claims " + moved + " bytes, but had room for " + (count - done));
      } else if (emptyCalls == MOST_EMPTY_CALLS) {
        throw new IOException(
            "The " + label + " moves nothing after " + progress() + "; give a blocking one");
      }
      done += moved;
      movedBytes += moved;
    }
  }

  private String progress() {
    return movedBytes + " of the buffer's " + byteSize() + " bytes";
  }

  /** The type cannot tell: a socket's timeout is an {@code InterruptedIOException} too. */
  private static RuntimeException unchecked(IOException failure) {
    if (!Thread.currentThread().isInterrupted()) {
      return new UncheckedIOException(failure);
    }
    CudaInterruptedException interrupted = new CudaInterruptedException();
    interrupted.initCause(failure);
    return interrupted;
  }

  @Override
  public void close() {
    if (isExempt) {
      isExempt = false;
      Daemons.TASKS.endExemption();
    }
  }
}
