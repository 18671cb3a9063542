package dev.cubuf.features;

import static dev.cubuf.features.Bytes.assertBytes;
import static dev.cubuf.features.Bytes.assertHolds;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.assertWorks;
import static dev.cubuf.testing.Checks.eventually;
import static dev.cubuf.testing.Checks.failureOf;
import static dev.cubuf.testing.Checks.resultOf;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaBuffer;
import dev.cubuf.CudaInterruptedException;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.Kind;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.Channels;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;

@Tag("jdk")
class IoStreamCopyTest {
  @TempDir Path folder;

  private interface Step {
    int move(ByteBuffer bytes) throws IOException;
  }

  /** A user's own channel. */
  private record Scripted(Step step) implements ByteChannel {
    @Override
    public int read(ByteBuffer target) throws IOException {
      return step.move(target);
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
      return step.move(source);
    }

    @Override
    public boolean isOpen() {
      return true;
    }

    @Override
    public void close() {
      throw new AssertionError("The channel was closed");
    }
  }

  /** Gives fewer bytes than it is asked for, as a socket does. */
  private static InputStream trickling(byte[] bytes) {
    Random random = new Random(1);
    return new ByteArrayInputStream(bytes) {
      @Override
      public synchronized int read(byte[] target, int offset, int count) {
        return super.read(target, offset, 1 + random.nextInt(count));
      }

      @Override
      public void close() {
        throw new AssertionError("The stream was closed");
      }
    };
  }

  @OnEachDevice
  void streamsToAndFromEveryKind(Device device) throws IOException {
    for (int rows : new int[] {1, 701}) {
      Memories.forEach(
          device,
          rows,
          1001,
          2,
          memory -> {
            int size = (int) memory.byteSize();
            byte[] data = RandomData.bytes(size, 2 * size + 5);
            InputStream in = trickling(data);
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            memory.copyFrom(in);
            assertHolds(Bytes.range(data, 0, size), device, memory, "into " + memory);
            memory.copyTo(out);
            resultOf(device.stream().copyAsync(in, memory));
            resultOf(device.stream().copyAsync(memory, out));
            assertEquals(5, in.available());
            assertBytes(Bytes.range(data, 0, 2 * size), out.toByteArray(), "from " + memory);
          });
    }
  }

  @OnEachDevice
  void channelsToAndFromEveryKind(Device device) throws IOException {
    Path file = folder.resolve("data");
    Memories.forEach(
        device,
        701,
        1001,
        2,
        memory -> {
          byte[] data = Bytes.scramble(device, memory, 1);
          try (FileChannel plain = FileChannel.open(file, CREATE, READ, WRITE)) {
            memory.copyTo(plain.position(3));
            resultOf(device.stream().copyAsync(memory, new Scripted(partial(plain::write))));
            byte[] written = Files.readAllBytes(file);
            assertBytes(data, Bytes.range(written, 3, data.length), "from " + memory);
            assertBytes(data, Bytes.range(written, 3 + data.length, data.length), "wrapped");

            memory.fill((byte) 0);
            resultOf(device.stream().copyAsync(plain.position(3), memory));
            assertHolds(data, device, memory, "into " + memory);
            assertEquals(3 + data.length, plain.position());
            memory.fill((byte) 0);
            memory.copyFrom(new Scripted(partial(plain::read)));
            assertHolds(data, device, memory, "wrapped, into " + memory);
          }
        });
  }

  /** Moves only some of the bytes, at times none, and checks what it is shown. */
  private static Step partial(Step whole) {
    Random random = new Random(2);
    return bytes -> {
      assertFalse(bytes.isDirect(), "A user's channel could keep this buffer");
      return whole.move(bytes.limit(bytes.position() + random.nextInt(bytes.remaining() + 1)));
    };
  }

  @OnEachDevice
  void anEmptyBufferTouchesNothing(Device device) throws IOException {
    AtomicInteger calls = new AtomicInteger();
    Scripted counting = new Scripted(bytes -> calls.incrementAndGet());
    device.allocate(0).copyFrom(counting);
    device.allocate(0).copyTo(counting);
    assertEquals(0, calls.get());
  }

  @OnEachDevice
  void earlyEndGivesBothCounts(Device device) {
    for (Kind kind : Kind.ROUTES) {
      try (CudaBuffer buffer = kind.allocate(device, 2_000_000)) {
        byte[] tooFew = new byte[1_234_567];
        assertRefused(
            EOFException.class, () -> buffer.copyFrom(trickling(tooFew)), "1234567", "2000000");
        assertInstanceOf(
            EOFException.class,
            failureOf(device.stream().copyAsync(Channels.newChannel(trickling(tooFew)), buffer)));
      }
    }
    assertWorks(device);
  }

  @OnEachDevice
  void failuresOfTheStreamComeOutAsTheyAre(Device device) {
    DeviceBuffer buffer = device.allocate(MIB);
    IOException timeout = new SocketTimeoutException();
    Scripted failing =
        new Scripted(
            bytes -> {
              throw timeout;
            });
    assertSame(timeout, assertThrows(IOException.class, () -> buffer.copyFrom(failing)));
    assertSame(timeout, failureOf(device.stream().copyAsync(buffer, failing)));
    assertRefused(
        IOException.class, () -> buffer.copyFrom(new Scripted(bytes -> 2 * MIB)), "claims");
  }

  @OnEachDevice
  void nonBlockingChannelsAreRefused(Device device) throws IOException {
    DeviceBuffer buffer = device.allocate(8);
    Pipe pipe = Pipe.open();
    try (Pipe.SourceChannel source = pipe.source();
        Pipe.SinkChannel sink = pipe.sink()) {
      source.configureBlocking(false);
      sink.configureBlocking(false);
      assertRefused(IllegalArgumentException.class, () -> buffer.copyFrom(source), "non-blocking");
      assertRefused(IllegalArgumentException.class, () -> buffer.copyTo(sink), "non-blocking");
      assertRefused(
          IOException.class, () -> buffer.copyFrom(new Scripted(source::read)), "blocking");
    }
  }

  @OnEachDevice
  void streamMayNotWaitForTheDevice(Device device) {
    DeviceBuffer buffer = device.allocate(8);
    OutputStream waiting =
        new OutputStream() {
          @Override
          public void write(int value) {
            buffer.fill((byte) value);
          }

          @Override
          public void write(byte[] bytes, int offset, int count) {
            write(bytes[offset]);
          }
        };
    assertRefused(IllegalStateException.class, () -> buffer.copyTo(waiting), "may not wait");
    assertInstanceOf(
        IllegalStateException.class, failureOf(device.stream().copyAsync(buffer, waiting)));
  }

  @OnEachDevice
  void queuedCopiesOfOneSourceGoInOrder(Device device) {
    int part = 300_001;
    byte[] data = RandomData.bytes(1, 8 * part);
    InputStream in = trickling(data);
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    List<CompletableFuture<Void>> copies = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      CudaBuffer buffer = Kind.ROUTES.get(i % 3).allocate(device, part);
      copies.add(device.stream().copyAsync(in, buffer));
      copies.add(device.stream().copyAsync(buffer, out));
    }
    copies.forEach(copy -> resultOf(copy));
    assertBytes(data, out.toByteArray(), "the parts");
  }

  @OnEachDevice
  void aCancelledCopyFailsThoseOfItsSourceThatWereQueuedBehindIt(Device device) {
    CudaStream stream = device.stream();
    InputStream in = new ByteArrayInputStream(new byte[] {1, 2, 3});
    DeviceBuffer target = device.allocate(3);
    List<CompletableFuture<Void>> copies = new ArrayList<>();
    try (Gate gate = Gate.hold(stream)) {
      for (int i = 0; i < 3; i++) {
        copies.add(stream.copyAsync(in, target.slice(i, 1)));
        // Copies of other sources go on, and make cubuf look for what it can forget.
        for (int other = 0; other < 20; other++) {
          copies.add(stream.copyAsync(new ByteArrayInputStream(new byte[1]), device.allocate(1)));
        }
      }
      assertTrue(copies.remove(0).cancel(false));
    }
    for (int behind : new int[] {41, 20}) {
      Throwable failure = failureOf(copies.remove(behind));
      assertTrue(
          assertInstanceOf(IOException.class, failure).getMessage().contains("earlier copy"));
    }
    copies.forEach(copy -> resultOf(copy));
    resultOf(stream.copyAsync(in, target));
    assertHolds(
        new byte[] {1, 2, 3}, device, target, "a copy that was queued once all had been seen");
  }

  @OnEachDevice
  void aFailedCopyLeavesNoGapInItsTargetUntilACallerHasSeenIt(Device device) {
    CudaStream stream = device.newStream();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    DeviceBuffer spoiled = device.allocate(1);
    DeviceBuffer sound = device.upload(new byte[] {7});
    CompletableFuture<Void> load = stream.copyAsync(InputStream.nullInputStream(), spoiled);
    CompletableFuture<Void> skipped = stream.copyAsync(spoiled, out);
    eventually("both end", () -> load.isDone() && skipped.isDone());
    CompletableFuture<Void> next = stream.copyAsync(sound, out);
    assertThrows(UncheckedIOException.class, stream::synchronize);
    assertEquals(0, out.size());
    resultOf(stream.copyAsync(sound, out));
    assertBytes(new byte[] {7}, out.toByteArray(), "what was written");
    assertInstanceOf(IOException.class, failureOf(next));
  }

  @OnEachDevice
  void aTimeoutThatNobodySawFailsTheNextCopyThoughOneBetweenWasCancelled(Device device) {
    CudaStream stream = device.newStream();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    DeviceBuffer source = device.upload(new byte[] {7});
    CompletableFuture<Void> next;
    try (Gate gate = Gate.hold(stream)) {
      CompletableFuture<Void> timed = stream.copyAsync(source, out);
      assertTrue(stream.copyAsync(source, out).cancel(false));
      eventually("it times out", timed.orTimeout(1, TimeUnit.MILLISECONDS)::isDone);
      next = stream.copyAsync(source, out);
    }
    assertInstanceOf(IOException.class, failureOf(next));
    assertEquals(0, out.size());
    resultOf(stream.copyAsync(source, out));
    assertEquals(1, out.size());
  }

  @OnEachDevice
  void aCancelledReadLeavesAChannelsWritesAlone(Device device) {
    ByteBuffer written = ByteBuffer.allocate(1);
    ByteChannel channel = new Scripted(bytes -> written.put(bytes).position());
    DeviceBuffer source = device.upload(new byte[] {7});
    CompletableFuture<Void> write;
    try (Gate gate = Gate.hold(device.stream())) {
      CompletableFuture<Void> read = device.stream().copyAsync(channel, device.allocate(1));
      write = device.stream().copyAsync(source, channel);
      assertTrue(read.cancel(false));
    }
    resultOf(write);
    assertEquals(7, written.get(0));
  }

  @OnEachDevice
  void silentSourcesHoldUpOnlyTheirOwnStreams(Device device) {
    // More than there are threads for queued work.
    int sources = 80;
    CountDownLatch reading = new CountDownLatch(sources);
    Semaphore data = new Semaphore(0);
    Step silent =
        bytes -> {
          reading.countDown();
          data.acquireUninterruptibly();
          bytes.put((byte) 5);
          return 1;
        };
    DeviceBuffer buffer = device.allocate(sources);
    List<CompletableFuture<Void>> copies = new ArrayList<>();
    try {
      for (int i = 0; i < sources; i++) {
        try (CudaStream own = device.newStream()) {
          copies.add(own.copyAsync(new Scripted(silent), buffer.slice(i, 1)));
        }
      }
      eventually("all are reading", () -> reading.getCount() == 0);
      resultOf(device.stream().copyAsync(new byte[MIB], device.allocate(MIB)));
      assertWorks(device);
    } finally {
      data.release(sources);
    }
    copies.forEach(copy -> resultOf(copy));
    assertFilled(5, buffer);
  }

  @OnEachDevice
  void stopTakesEffectWhenTheReadReturns(Device device) {
    AtomicInteger reads = new AtomicInteger();
    Semaphore data = new Semaphore(0);
    Step slow =
        bytes -> {
          reads.incrementAndGet();
          data.acquireUninterruptibly();
          bytes.put((byte) 1);
          return 1;
        };
    CompletableFuture<Void> copy =
        device.stream().copyAsync(new Scripted(slow), device.allocate(100));
    try {
      eventually("it reads", () -> reads.get() == 1);
      assertFalse(copy.cancel(true) || copy.isDone());
    } finally {
      data.release(100);
    }
    eventually("it is cancelled", copy::isCancelled);
    assertEquals(1, reads.get());
  }

  @OnEachDevice
  void closingTheSourceEndsABlockedCopy(Device device) throws IOException {
    Pipe pipe = Pipe.open();
    try (Pipe.SinkChannel sink = pipe.sink()) {
      CompletableFuture<Void> copy = device.stream().copyAsync(pipe.source(), device.allocate(MIB));
      // More than a pipe holds, so the copy has begun when this returns.
      sink.write(ByteBuffer.allocate(MIB - 1));
      pipe.source().close();
      Throwable failure = failureOf(copy);
      assertInstanceOf(ClosedChannelException.class, failure);
    }
  }

  @OnEachDevice
  void anInterruptEndsACopyBetweenReadsOrInOne(Device device) throws IOException {
    DeviceBuffer buffer = device.allocate(100);
    Pipe pipe = Pipe.open();
    try (Pipe.SourceChannel source = pipe.source();
        Pipe.SinkChannel sink = pipe.sink()) {
      sink.write(ByteBuffer.allocate(1));
      AtomicInteger reads = new AtomicInteger();
      Step interruptedAfter =
          bytes -> {
            reads.incrementAndGet();
            int count = source.read(bytes);
            Thread.currentThread().interrupt();
            return count;
          };
      assertThrows(
          CudaInterruptedException.class, () -> buffer.copyFrom(new Scripted(interruptedAfter)));
      assertTrue(Thread.interrupted() && source.isOpen());
      assertEquals(1, reads.get());

      Step interruptedIn =
          bytes -> {
            Thread.currentThread().interrupt();
            return source.read(bytes);
          };
      assertThrows(
          CudaInterruptedException.class, () -> buffer.copyFrom(new Scripted(interruptedIn)));
      assertTrue(Thread.interrupted());
    }
  }
}
