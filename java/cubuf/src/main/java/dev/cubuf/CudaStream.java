package dev.cubuf;

import dev.cubuf.internal.copy.Direction;
import dev.cubuf.internal.copy.Element;
import dev.cubuf.internal.copy.ElementSide;
import dev.cubuf.internal.copy.FileSide;
import dev.cubuf.internal.copy.HostSide;
import dev.cubuf.internal.copy.NioSide;
import dev.cubuf.internal.copy.Recorder;
import dev.cubuf.internal.copy.Router;
import dev.cubuf.internal.copy.StreamCopies;
import dev.cubuf.internal.copy.StreamSide;
import dev.cubuf.internal.copy.WholeFileSide;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.Recording;
import dev.cubuf.internal.queue.WorkQueue;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.Buffer;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A queue of work that runs in order. Any thread may use it. Work on other streams overlaps with
 * it, except where both touch the same bytes and one writes them: that keeps the order of the
 * calls.
 *
 * <p>Queuing returns at once, unless the stream is many thousands of operations behind. It refuses
 * what {@link CudaMemory}'s blocking forms refuse, and throws {@link IllegalStateException} on a
 * closed stream.
 *
 * <p>Work that fails spoils what it would have written: later work that reads those bytes is
 * skipped, with the same cause, until a caller has been told. The next {@link #synchronize} or
 * {@link #whenDone} throws the failure, unless it has been seen elsewhere.
 *
 * <p>Cancelling, completing or timing out the future of a {@code copyAsync} asks the copy to stop,
 * and never blocks. The future is done once the copy has stopped: at once if it had not begun, and
 * only then does {@code cancel} return true.
 */
public final class CudaStream implements AutoCloseable {
  final WorkQueue queue;

  /** Set on the stream that {@link Device#capture} hands out. */
  final @Nullable Recording recording;

  /** The device's own stream closes only with the device. */
  private final boolean isClosable;

  private final StreamCopies streamCopies = new StreamCopies();

  CudaStream(WorkQueue queue, boolean isClosable) {
    this.queue = queue;
    this.recording = null;
    this.isClosable = isClosable;
  }

  CudaStream(Recording recording) {
    this.queue = recording.newRefusingQueue();
    this.recording = recording;
    this.isClosable = false;
  }

  private void refuseRecording(String what, String remedy) {
    if (recording != null) {
      throw new IllegalStateException("A graph cannot record " + what + "; " + remedy);
    }
  }

  /**
   * Queues a replay of the graph. It is ordered like one operation on all that the graph touches,
   * and fails, or is skipped, as a whole.
   *
   * @throws IllegalArgumentException if the graph is of other hardware
   * @throws IllegalStateException if the graph, or one of its buffers or modules, is closed
   */
  public void launch(CudaGraph graph) {
    refuseRecording("another graph", "call the code that recorded it");
    graph.graph.launch(queue);
  }

  /** Queues a copy between any two kinds of memory, of any devices. */
  public void copy(CudaMemory source, CudaMemory target) {
    copy(Facades.region(source), Facades.region(target));
  }

  /** Queues {@link PitchedBuffer#copyFrom(CudaBuffer, long)}. */
  public void copy(CudaBuffer source, long sourcePitch, PitchedBuffer target) {
    copy(Facades.region(source).asRowsOf(target.region, sourcePitch), target.region);
  }

  /** Queues {@link PitchedBuffer#copyTo(CudaBuffer, long)}. */
  public void copy(PitchedBuffer source, CudaBuffer target, long targetPitch) {
    copy(source.region, Facades.region(target).asRowsOf(source.region, targetPitch));
  }

  private void copy(Region source, Region target) {
    if (recording == null) {
      Router.queueCopy(queue, source, target);
    } else {
      Recorder.copy(recording, source, target);
    }
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(byte[] source, CudaMemory target) {
    return upload(new ElementSide(Element.BYTE, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, byte[] target) {
    return download(source, new ElementSide(Element.BYTE, target, 0, target.length));
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(short[] source, CudaMemory target) {
    return upload(new ElementSide(Element.SHORT, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, short[] target) {
    return download(source, new ElementSide(Element.SHORT, target, 0, target.length));
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(char[] source, CudaMemory target) {
    return upload(new ElementSide(Element.CHAR, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, char[] target) {
    return download(source, new ElementSide(Element.CHAR, target, 0, target.length));
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(int[] source, CudaMemory target) {
    return upload(new ElementSide(Element.INT, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, int[] target) {
    return download(source, new ElementSide(Element.INT, target, 0, target.length));
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(long[] source, CudaMemory target) {
    return upload(new ElementSide(Element.LONG, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, long[] target) {
    return download(source, new ElementSide(Element.LONG, target, 0, target.length));
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(float[] source, CudaMemory target) {
    return upload(new ElementSide(Element.FLOAT, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, float[] target) {
    return download(source, new ElementSide(Element.FLOAT, target, 0, target.length));
  }

  /** Queues a copy of the array, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(double[] source, CudaMemory target) {
    return upload(new ElementSide(Element.DOUBLE, source, 0, source.length), target);
  }

  /** Queues a copy into the array, which holds the result once the future completes. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, double[] target) {
    return download(source, new ElementSide(Element.DOUBLE, target, 0, target.length));
  }

  /**
   * Queues a copy of an NIO buffer's remaining elements, which must stay unchanged until the future
   * completes. The position advances at once. Wrap an array to queue part of it.
   *
   * @throws IllegalArgumentException if the buffer is confined to this thread
   */
  public CompletableFuture<Void> copyAsync(Buffer source, CudaMemory target) {
    NioSide data = NioSide.reading(source);
    CompletableFuture<Void> done = upload(data, target);
    data.advance();
    return done;
  }

  /** The reverse of {@link #copyAsync(Buffer, CudaMemory)}. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, Buffer target) {
    NioSide data = NioSide.writing(target);
    CompletableFuture<Void> done = download(source, data);
    data.advance();
    return done;
  }

  /**
   * Queues {@link CudaMemory#copyFrom(Path, long, LongConsumer)}. The file is opened when the
   * copy's turn comes; the future fails with any {@link IOException}.
   */
  public CompletableFuture<Void> copyAsync(
      Path file, long fileOffset, CudaMemory target, LongConsumer progress) {
    return upload(FileSide.reading(file, fileOffset, Facades.region(target), progress), target);
  }

  /** Queues {@link CudaMemory#copyTo(Path, long, LongConsumer)}, likewise. */
  public CompletableFuture<Void> copyAsync(
      CudaMemory source, Path file, long fileOffset, LongConsumer progress) {
    return download(source, FileSide.writing(file, fileOffset, Facades.region(source), progress));
  }

  /** Queues {@link CudaMemory#loadFrom}. The file is opened when the copy's turn comes. */
  public CompletableFuture<Void> copyAsync(Path wholeFile, CudaMemory target) {
    return upload(WholeFileSide.loading(wholeFile, Facades.region(target)), target);
  }

  /**
   * Queues {@link CudaMemory#saveTo}. If the future fails, the old file is as it was. If it is
   * asked to stop, the file is the old one or, if the request came too late, the whole new one.
   */
  public CompletableFuture<Void> copyAsync(CudaMemory source, Path wholeFile) {
    return download(source, WholeFileSide.saving(wholeFile, Facades.region(source)));
  }

  /** Queues a copy of the arrays, which must stay unchanged until the future completes. */
  public CompletableFuture<Void> copyAsync(JavaArrays source, CudaMemory target) {
    return upload(source.side(Direction.UPLOAD), target);
  }

  /** Queues {@link CudaMemory#copyTo(JavaArrays)}. They hold the result once it is done. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, JavaArrays target) {
    return download(source, target.side(Direction.DOWNLOAD));
  }

  /**
   * Queues {@link CudaMemory#copyFrom(InputStream)}, which a daemon thread then reads. Leave it
   * alone until the future completes, but for further copies on this stream, which go in order. If
   * one fails or is stopped, so do those behind it, until a caller has seen the last of them fail.
   *
   * <p>A read that blocks holds up only this stream and the target's bytes. A request to stop takes
   * effect when that read returns; closing the source brings that about.
   */
  public CompletableFuture<Void> copyAsync(InputStream source, CudaMemory target) {
    return copyInTurn(StreamSide.reading(source, Facades.region(target)), Direction.UPLOAD, target);
  }

  /** The reverse of {@link #copyAsync(InputStream, CudaMemory)}. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, OutputStream target) {
    return copyInTurn(
        StreamSide.writing(target, Facades.region(source)), Direction.DOWNLOAD, source);
  }

  /** Like {@link #copyAsync(InputStream, CudaMemory)}, for a channel in blocking mode. */
  public CompletableFuture<Void> copyAsync(ReadableByteChannel source, CudaMemory target) {
    return copyInTurn(StreamSide.reading(source, Facades.region(target)), Direction.UPLOAD, target);
  }

  /** The reverse of {@link #copyAsync(ReadableByteChannel, CudaMemory)}. */
  public CompletableFuture<Void> copyAsync(CudaMemory source, WritableByteChannel target) {
    return copyInTurn(
        StreamSide.writing(target, Facades.region(source)), Direction.DOWNLOAD, source);
  }

  private CompletableFuture<Void> copyInTurn(
      StreamSide side, Direction direction, CudaMemory memory) {
    refuseRecordingHostData();
    return streamCopies.queue(queue, side, direction, Facades.region(memory));
  }

  private CompletableFuture<Void> upload(HostSide source, CudaMemory target) {
    refuseRecordingHostData();
    return Router.queueCopy(queue, source, Direction.UPLOAD, Facades.region(target), null);
  }

  private CompletableFuture<Void> download(CudaMemory source, HostSide target) {
    refuseRecordingHostData();
    return Router.queueCopy(queue, target, Direction.DOWNLOAD, Facades.region(source), null);
  }

  private void refuseRecordingHostData() {
    refuseRecording(
        "copyAsync, whose arrays, NIO buffers and files need Java",
        "record copy with a PinnedBuffer, from allocatePinned or register");
  }

  private void queueFill(CudaMemory target, long bits, Element element) {
    if (recording == null) {
      Router.queueFill(queue, Facades.region(target), bits, element);
    } else {
      Recorder.fill(recording, Facades.region(target), bits, element);
    }
  }

  /** Queues {@link CudaMemory#fill}. */
  public void fill(CudaMemory target, byte value) {
    queueFill(target, value, Element.BYTE);
  }

  /** Queues {@link CudaMemory#fillShorts}. */
  public void fillShorts(CudaMemory target, short value) {
    queueFill(target, value, Element.SHORT);
  }

  /** Queues {@link CudaMemory#fillChars}. */
  public void fillChars(CudaMemory target, char value) {
    queueFill(target, value, Element.CHAR);
  }

  /** Queues {@link CudaMemory#fillInts}. */
  public void fillInts(CudaMemory target, int value) {
    queueFill(target, value, Element.INT);
  }

  /** Queues {@link CudaMemory#fillLongs}. */
  public void fillLongs(CudaMemory target, long value) {
    queueFill(target, value, Element.LONG);
  }

  /** Queues {@link CudaMemory#fillFloats}. */
  public void fillFloats(CudaMemory target, float value) {
    queueFill(target, Float.floatToRawIntBits(value), Element.FLOAT);
  }

  /** Queues {@link CudaMemory#fillDoubles}. */
  public void fillDoubles(CudaMemory target, double value) {
    queueFill(target, Double.doubleToRawLongBits(value), Element.DOUBLE);
  }

  /**
   * Queues Java code, which runs on a daemon thread, in stream order, as a write of {@code uses}.
   *
   * <p>Inside it, views of those buffers do not wait, and work even if a buffer has been closed
   * since. Any call that would wait throws {@link IllegalStateException}.
   */
  public void enqueue(Runnable action, CudaBuffer... uses) {
    refuseRecording("a Java action", "enqueue it between the launches of two graphs");
    queue.enqueue(Objects.requireNonNull(action, "action"), Facades.accesses(uses));
  }

  /**
   * Lets another CUDA library queue work here, ordered and held like cubuf's own. {@code work} runs
   * on the calling thread with this stream's {@code CUstream}, and with the GPU's context current
   * until it returns. It must queue there all that it does to {@code uses}, and may not wait
   * through cubuf.
   *
   * <p>This waits only for earlier actions and array or file copies that the work must follow. What
   * the other library does is outside cubuf's promises.
   */
  public void runForeign(LongConsumer work, MemoryUse... uses) {
    refuseRecording("another library's work", "run it between the launches of two graphs");
    queue.runForeign(Objects.requireNonNull(work, "work"), Facades.accesses(uses));
  }

  /**
   * Returns the {@code CUstream}, valid until this stream closes. Work queued on it directly is
   * covered by {@link #synchronize} and {@link #record}, but holds no memory and may overtake work
   * that waits for an action: prefer {@link #runForeign}.
   */
  public long driverHandle() {
    return queue.driverHandle();
  }

  /** Marks all that is queued so far. */
  public CudaEvent record() {
    queue.requireOpen();
    return CudaEvent.untimed(queue, queue.tail());
  }

  /** Like {@link #record}, and notes the device's time, for {@link CudaEvent#elapsedSince}. */
  public CudaEvent recordTimed() {
    queue.requireOpen();
    return CudaEvent.timed(queue);
  }

  /** Makes the work queued from now on wait for an event, of any stream and device. */
  public void waitFor(CudaEvent event) {
    queue.requireOpen();
    queue.throttle(Native.waitFor(queue.handle, event.stream, event.sequence));
  }

  /**
   * Returns a future for all that is queued so far. It completes on a daemon thread, where its
   * continuations may wait, though only 16 run at a time. Cancelling it does not cancel the work.
   */
  public CompletableFuture<Void> whenDone() {
    return queue.whenDone();
  }

  /**
   * Waits for all that is queued so far, and throws what an action or copy among it threw.
   *
   * @throws CudaInterruptedException if the thread is interrupted
   */
  public void synchronize() {
    synchronize(Duration.ofNanos(Waiter.FOREVER));
  }

  /** Like {@link #synchronize()}, but returns false if the work is not done in time. */
  public boolean synchronize(Duration timeout) {
    queue.requireOpen();
    return queue.synchronize(new Waiter(Waiter.nanos(timeout)));
  }

  /**
   * Closes this stream without waiting; queued work still finishes. The device's own stays open.
   */
  @Override
  public void close() {
    if (isClosable) {
      queue.close();
    }
  }
}
