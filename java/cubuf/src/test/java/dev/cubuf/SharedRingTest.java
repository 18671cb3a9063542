package dev.cubuf;

import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.contents;
import static dev.cubuf.testing.Checks.eventually;
import static dev.cubuf.testing.Checks.failureOf;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Checks;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/** Uploads that are large enough, and have threads enough, to take turns on one ring. */
class SharedRingTest {
  private static final int TURN = 128 * MIB;
  private static final int LENGTH = TURN + 12_345;
  private static final int ROUNDS_OF_A_RACE = 6;
  private static final int UNKNOWN_ERROR = 999;

  /** The copy, a new event, its recording, and a poll or the next copy. */
  private static final int CALLS_OF_A_CHUNK = 4;

  private static Device open(Backend backend) {
    return backend.builder().copyThreads(12).open();
  }

  /** Bytes that qualify on any processor. It tells of each piece before it moves it. */
  @SuppressWarnings("ArrayRecordComponent")
  private record Watched(byte[] bytes, LongConsumer onPiece, AtomicLong streamed)
      implements HostData {
    Watched(byte[] bytes, LongConsumer onPiece) {
      this(bytes, onPiece, new AtomicLong());
    }

    @Override
    public long byteSize() {
      return bytes.length;
    }

    @Override
    public String label() {
      return "test data";
    }

    @Override
    public void readInto(ByteBuffer piece, long at) {
      onPiece.accept(at);
      piece.put(0, bytes, (int) at, piece.capacity());
    }

    @Override
    public void streamInto(ByteBuffer piece, long at) {
      streamed.addAndGet(piece.capacity());
      readInto(piece, at);
    }

    @Override
    public void writeFrom(ByteBuffer piece, long at) {
      throw new UnsupportedOperationException();
    }

    @Override
    public boolean isInMemory() {
      return true;
    }

    @Override
    public boolean canPrefetch() {
      return true;
    }
  }

  /** An upload on a thread of its own. */
  private record Upload(Thread thread, CompletableFuture<Void> done) {
    static Upload start(Runnable work) {
      CompletableFuture<Void> done = new CompletableFuture<>();
      Thread thread =
          new Thread(
              () -> {
                try {
                  work.run();
                  done.complete(null);
                } catch (RuntimeException | Error e) {
                  done.completeExceptionally(e);
                }
              });
      thread.start();
      return new Upload(thread, done);
    }

    static Upload start(HostData data, DeviceBuffer target) {
      return start(() -> Transfers.upload(data, target.region));
    }

    Upload awaitItsPlaceInLine() {
      eventually("the upload waits", () -> thread.getState() == Thread.State.WAITING);
      return this;
    }
  }

  /** Holds up the first piece of an upload, and so its turn. */
  private record Hold(CompletableFuture<Void> reached, CompletableFuture<Void> released) {
    Hold() {
      this(new CompletableFuture<>(), new CompletableFuture<>());
    }

    void atPiece(long at) {
      if (at == 0) {
        reached.complete(null);
        resultOf(released);
      }
    }
  }

  @OnEachDevice
  void aloneOnlyItsEndIsStreamed(Backend backend) {
    try (Device device = open(backend)) {
      Watched data = new Watched(RandomData.bytes(1, 2 * TURN), at -> {});
      DeviceBuffer target = device.allocate(data.byteSize());
      Transfers.upload(data, target.region);
      assertEquals(16 * MIB, data.streamed.get());
      assertArrayEquals(data.bytes, contents(target));
    }
  }

  @OnEachDevice
  void aLaterUploadGoesBetweenTwoTurnsOfAnEarlierOne(Backend backend) {
    try (Device device = open(backend)) {
      Hold hold = new Hold();
      AtomicLong furthest = new AtomicLong();
      AtomicLong furthestSeenBySecond = new AtomicLong();
      Watched first =
          new Watched(
              RandomData.bytes(1, TURN + LENGTH),
              at -> {
                hold.atPiece(at);
                furthest.accumulateAndGet(at, Math::max);
              });
      Watched second =
          new Watched(RandomData.bytes(2, LENGTH), at -> furthestSeenBySecond.set(furthest.get()));
      DeviceBuffer firstTarget = device.allocate(first.byteSize());
      DeviceBuffer secondTarget = device.allocate(second.byteSize());

      Upload earlier = Upload.start(first, firstTarget);
      resultOf(hold.reached);
      Upload later = Upload.start(second, secondTarget).awaitItsPlaceInLine();
      hold.released.complete(null);
      resultOf(later.done);
      resultOf(earlier.done);

      assertEquals(TURN / MIB - 1, furthestSeenBySecond.get() / MIB);
      assertEquals(0, second.streamed.get());
      assertArrayEquals(first.bytes, contents(firstTarget));
      assertArrayEquals(second.bytes, contents(secondTarget));
    }
  }

  @OnEachDevice
  void anUploadHasLandedWhenItReturnsThoughTheRingGoesOn(Backend backend) {
    try (Device device = open(backend)) {
      byte[] bytes = RandomData.bytes(1, TURN);
      DeviceBuffer target = device.allocate(TURN);
      DeviceBuffer other = device.allocate(TURN);
      for (int round = 0; round < ROUNDS_OF_A_RACE; round++) {
        target.fill((byte) 0);
        Hold first = new Hold();
        Hold second = new Hold();
        Upload earlier =
            Upload.start(
                () -> {
                  Transfers.upload(new Watched(bytes, first::atPiece), target.region);
                  byte[] end = contents(target.slice(TURN - 64, 64));
                  assertArrayEquals(Arrays.copyOfRange(bytes, TURN - 64, TURN), end);
                });
        resultOf(first.reached);
        Upload later =
            Upload.start(new Watched(bytes, second::atPiece), other).awaitItsPlaceInLine();
        first.released.complete(null);
        try {
          resultOf(earlier.done);
        } finally {
          second.released.complete(null);
        }
        resultOf(later.done);
      }
    }
  }

  @OnEachDevice
  void aFailedUploadWritesNothingOnceItHasThrown(Backend backend) {
    try (Device device = open(backend)) {
      byte[] zeros = new byte[TURN];
      DeviceBuffer target = device.allocate(TURN);
      DeviceBuffer other = device.allocate(TURN);
      List<DeviceBuffer> chunkEnds =
          IntStream.range(0, 6)
              .mapToObj(back -> target.slice((40 - 4L * back) * MIB - 1, 1))
              .toList();
      for (int round = 0; round < ROUNDS_OF_A_RACE; round++) {
        Hold hold = new Hold();
        Upload failed =
            Upload.start(
                () -> {
                  Watched data = new Watched(zeros, failingAfter(hold));
                  assertThrows(
                      ArithmeticException.class, () -> Transfers.upload(data, target.region));
                  chunkEnds.forEach(end -> end.fill((byte) 7));
                });
        resultOf(hold.reached);
        Upload later = Upload.start(new Watched(zeros, at -> {}), other).awaitItsPlaceInLine();
        hold.released.complete(null);
        resultOf(failed.done);
        resultOf(later.done);
        chunkEnds.forEach(end -> assertFilled(7, end));
      }
    }
  }

  private static LongConsumer failingAfter(Hold hold) {
    return at -> {
      hold.atPiece(at);
      if (at == 43 * MIB) {
        throw new ArithmeticException("unreadable");
      }
    };
  }

  @OnEachDevice
  void whatCouldHoldUpOthersHasItsOwnRing(Backend backend) throws Exception {
    try (Device device = open(backend)) {
      byte[] bytes = new byte[TURN];
      List<Region> targets =
          List.of(
              device.allocatePitched(4096, TURN / 4096).transposed(1).region,
              device.allocatePitched(256, TURN / 256).region);
      for (Region target : targets) {
        Watched data = new Watched(bytes, at -> {});
        Transfers.upload(data, target);
        assertEquals(TURN, data.streamed.get());
      }
      if (Runtime.version().feature() >= 21) {
        Watched data = new Watched(bytes, at -> {});
        Runnable upload = () -> Transfers.upload(data, device.allocate(TURN).region);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, upload))
            .join();
        assertEquals(TURN, data.streamed.get());
      }
    }
  }

  @OnEachDevice
  void aFailedUploadLeavesTheNextOneWhole(Backend backend) {
    try (Device device = open(backend)) {
      Hold hold = new Hold();
      LongConsumer failing = failingAfter(hold);
      Watched good = new Watched(RandomData.bytes(2, LENGTH), at -> {});
      DeviceBuffer target = device.allocate(LENGTH);

      Upload failed = Upload.start(new Watched(new byte[LENGTH], failing), device.allocate(LENGTH));
      resultOf(hold.reached);
      Upload next = Upload.start(good, target).awaitItsPlaceInLine();
      hold.released.complete(null);

      assertInstanceOf(ArithmeticException.class, failureOf(failed.done));
      resultOf(next.done);
      assertArrayEquals(good.bytes, contents(target));
    }
  }

  @OnEachDevice(Backend.HOST)
  void aLostDeviceFailsThoseInLineAndKeepsNoSlot(Backend backend) {
    byte[] bytes = new byte[LENGTH];
    // If each kept its slots, the last rounds would find none to share, and none would wait.
    for (int round = 0; round < 6; round++) {
      try (Device device = open(backend)) {
        Hold hold = new Hold();
        DeviceBuffer spare = device.allocate(LENGTH);
        Upload first = Upload.start(new Watched(bytes, hold::atPiece), device.allocate(LENGTH));
        resultOf(hold.reached);
        Watched waiting = new Watched(bytes, at -> {});
        Upload second = Upload.start(waiting, spare).awaitItsPlaceInLine();
        assertFalse(second.done.isDone());

        device.hostControls().failCall(0, 700);
        hold.released.complete(null);
        assertInstanceOf(CudaFatalException.class, failureOf(first.done));
        assertInstanceOf(CudaFatalException.class, failureOf(second.done));
        assertThrows(CudaFatalException.class, () -> spare.copyFrom(bytes));
      }
    }
  }

  @OnEachDevice(Backend.HOST)
  void aFaultAtEachCallOfAChunkIsNeverSilentAndSparesTheNextUpload(Backend backend) {
    byte[] bytes = RandomData.bytes(1, TURN);
    Device device = open(backend);
    try (device;
        DeviceBuffer target = device.allocate(TURN);
        DeviceBuffer other = device.allocate(TURN)) {
      for (long at : new long[] {0, 40 * MIB, TURN - Slots.SLOT_BYTES}) {
        int thrown = 0;
        for (int call = 0; call < CALLS_OF_A_CHUNK; call++) {
          thrown += throwsForAFault(device, bytes, target, other, at, call) ? 1 : 0;
        }
        assertTrue(thrown > 0, "No fault met the chunk at " + at);
      }
    }
    eventually("the driver holds nothing", () -> device.hostControls().liveObjects() == 0);
  }

  /** Polls count as calls, so the chunk is held back until there is nothing left to poll for. */
  private static boolean throwsForAFault(
      Device device, byte[] bytes, DeviceBuffer target, DeviceBuffer other, long at, int call) {
    target.fill((byte) 0);
    other.fill((byte) 0);
    Hold hold = new Hold();
    Upload struck = Upload.start(new Watched(bytes, piece -> hold.atPiece(piece - at)), target);
    resultOf(hold.reached);
    Upload next = Upload.start(new Watched(bytes, piece -> {}), other).awaitItsPlaceInLine();
    awaitQuiet(device.hostControls());
    device.hostControls().failCall(call, UNKNOWN_ERROR);
    hold.released.complete(null);

    Throwable failure = resultOf(struck.done.handle((unused, e) -> e));
    Throwable nextFailure = resultOf(next.done.handle((unused, e) -> e));
    assertWholeUnlessFailed(bytes, target, failure);
    assertWholeUnlessFailed(bytes, other, nextFailure);
    assertTrue(failure == null || nextFailure == null, "One fault failed two uploads");
    return failure != null;
  }

  private static void awaitQuiet(HostControls controls) {
    eventually(
        "the driver gets no calls",
        () -> {
          long before = controls.driverCalls();
          LockSupport.parkNanos(Checks.MOMENT.toNanos());
          return controls.driverCalls() == before;
        });
  }

  private static void assertWholeUnlessFailed(byte[] bytes, DeviceBuffer target, Throwable e) {
    if (e == null) {
      assertArrayEquals(bytes, contents(target));
    } else {
      assertEquals(UNKNOWN_ERROR, assertInstanceOf(CudaException.class, e).code());
    }
  }

  @OnEachDevice
  void everyShapeAtOnceThroughBothRoutes(Backend backend) {
    int rowBytes = 4001;
    int rows = TURN / rowBytes + 1;
    byte[] bytes = RandomData.bytes(3, rowBytes * rows);
    ByteBuffer direct = ByteBuffer.allocateDirect(bytes.length).put(0, bytes);
    try (Device device = open(backend)) {
      List<CudaMemory> targets =
          List.of(
              device.allocate(bytes.length + 3L).slice(3, bytes.length),
              device.allocatePitched(rowBytes, rows),
              device.allocatePitched(rows, rowBytes));
      List<Upload> uploads = new ArrayList<>();
      for (CudaMemory target : targets) {
        uploads.add(Upload.start(() -> uploadAndCompare(bytes, direct, target)));
      }
      uploads.forEach(upload -> upload.done.join());
    }
  }

  @OnEachDevice
  void aRangeOfWideElementsFillsOddRowsOverSeveralTurns(Backend backend) {
    int rowInts = 1001;
    int rows = 2 * TURN / Integer.BYTES / rowInts + 1;
    int[] ints = RandomData.ints(4, rows * rowInts + 5);
    try (Device device = open(backend)) {
      PitchedBuffer table = device.allocatePitched((long) rowInts * Integer.BYTES, rows);
      table.copyFrom(ints, 5, rows * rowInts);
      int[] back = new int[ints.length];
      table.copyTo(back, 5, rows * rowInts);
      assertEquals(-1, Arrays.mismatch(ints, 5, ints.length, back, 5, back.length));
    }
  }

  private static void uploadAndCompare(byte[] bytes, ByteBuffer direct, CudaMemory target) {
    for (int round = 0; round <= RouteTrials.TURNS_PER_TRIAL / 3; round++) {
      target.fill((byte) 0);
      if (round % 2 == 0) {
        target.copyFrom(bytes);
      } else {
        target.copyFrom(direct.duplicate());
      }
      assertArrayEquals(bytes, contents(target));
    }
  }
}
