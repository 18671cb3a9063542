package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.MOMENT;
import static dev.cubuf.testing.Checks.PATIENCE;
import static dev.cubuf.testing.Checks.assertAllReturned;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.failureOf;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaInterruptedException;
import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ElementType;
import dev.cubuf.GrowableBuffer;
import dev.cubuf.HostProfile;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.TestKernels;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Work and allocations that fit one after the other all get their turn. */
class SpillFairnessTest {
  private static final int PAGE = 2 * MIB;

  private static Device withPages(Backend backend, int pages) {
    return backend.builder().deviceLimit((long) pages * PAGE).open();
  }

  private static DeviceBuffer filledWith(Device device, int value) {
    DeviceBuffer buffer = device.allocateSpillable(PAGE);
    buffer.fill((byte) value);
    return buffer;
  }

  private static List<DeviceBuffer> numbered(Device device, int count) {
    return IntStream.range(0, count).mapToObj(i -> filledWith(device, i)).toList();
  }

  private static CompletableFuture<Void> onAThread(Runnable work) {
    return CompletableFuture.runAsync(work, task -> new Thread(task).start());
  }

  private static void assertWaits(CompletableFuture<?> future) {
    LockSupport.parkNanos(MOMENT.toNanos());
    assertFalse(future.isDone());
  }

  @OnEachDevice(Backend.HOST)
  void anAllocationThatCannotFitIsRefusedWhileBuffersAreOnTheMove(Backend backend) {
    try (Device device = withPages(backend, 4);
        DeviceBuffer unused = device.allocate(2 * PAGE);
        Gate gate = Gate.hold(device.stream())) {
      List<DeviceBuffer> buffers = numbered(device, 5);
      device.stream().fill(buffers.get(4), (byte) 1);
      CompletableFuture<Void> moves =
          onAThread(
              () -> {
                for (int round = 0; round < 200; round++) {
                  buffers.get(round % 2).copyTo(buffers.get(round % 2 + 2));
                }
              });
      resultOf(
          onAThread(
              () -> {
                do {
                  assertRefused(CudaOutOfMemoryException.class, () -> device.allocate(3 * PAGE));
                } while (!moves.isDone());
              }));
      resultOf(moves);
    }
  }

  @OnEachDevice(Backend.HOST)
  void anAllocationThatFitsSucceedsWhileBuffersAreOnTheMove(Backend backend) {
    Random random = new Random(1);
    try (Device device = withPages(backend, 2)) {
      List<DeviceBuffer> buffers = numbered(device, 2);
      int[] values = {0, 1};
      for (int round = 0; round < 1500; round++) {
        for (int fills = random.nextInt(4); fills > 0; fills--) {
          int index = random.nextInt(2);
          device.stream().fill(buffers.get(index), (byte) round);
          values[index] = round;
        }
        LockSupport.parkNanos(random.nextInt(400_000));
        device.allocate(2 * PAGE).close();
        device.stream().synchronize();
      }
      assertFilled(values[0], buffers.get(0));
      assertFilled(values[1], buffers.get(1));
    }
  }

  @OnEachDevice
  void anAllocationLeavesRoomForWorkThatIsQueued(Backend backend) {
    try (Device device = withPages(backend, 1);
        DeviceBuffer spilled = filledWith(device, 1)) {
      // This also leaves a slab in the cache.
      device.allocate(PAGE).close();
      CompletableFuture<Void> allocated;
      try (Gate gate = Gate.hold(device.stream())) {
        device.stream().fill(spilled, (byte) 2);
        assertRefused(
            CudaOutOfMemoryException.class, () -> device.allocate(PAGE, MOMENT), "queued work");
        allocated = onAThread(() -> device.allocate(1).close());
        assertWaits(allocated);
      }
      resultOf(allocated);
      assertFilled(2, spilled);
    }
  }

  @OnEachDevice
  void temporariesOfLaterWorkDoNotCrowdOutEarlierWork(Backend backend) {
    try (Device device = withPages(backend, 3)) {
      CudaStream stream = device.stream();
      List<DeviceBuffer> buffers = numbered(device, 6);
      device.allocate(3 * PAGE).close();
      new TestKernels(device).spin(stream, 20);
      for (int i = buffers.size() - 1; i > 0; i--) {
        try (DeviceBuffer temporary = device.allocate(PAGE)) {
          stream.copy(buffers.get(i), temporary);
          stream.copy(temporary, buffers.get(i - 1));
        }
      }
      stream.synchronize();
      assertFilled(5, buffers.get(0));
      buffers.forEach(DeviceBuffer::close);
    }
  }

  @OnEachDevice
  void workWaitsForAClosedBufferThatAnotherStreamStillHas(Backend backend) {
    try (Device device = withPages(backend, 1);
        CudaStream other = device.newStream();
        DeviceBuffer spilled = filledWith(device, 1)) {
      for (boolean isActions : new boolean[] {false, true}) {
        CompletableFuture<Void> done;
        DeviceBuffer ordinary = device.allocate(PAGE);
        try (Gate gate = isActions ? Gate.hold(other, ordinary) : Gate.hold(other)) {
          other.fill(ordinary, (byte) 9);
          ordinary.close();
          device.stream().fill(spilled, (byte) 2);
          done = device.stream().whenDone();
          assertWaits(done);
        }
        resultOf(done);
        assertFilled(2, spilled);
      }
    }
  }

  @OnEachDevice
  void severalComeBackThroughPinnedRoomForOne(Backend backend) {
    try (Device device = backend.builder().deviceLimit(2 * PAGE).pinnedLimit(3 * PAGE).open()) {
      List<DeviceBuffer> buffers = numbered(device, 4);
      device.stream().copy(buffers.get(1), buffers.get(0));
      device.stream().copy(buffers.get(2), buffers.get(3));
      device.synchronize();
      assertFilled(1, buffers.get(0));
      assertFilled(2, buffers.get(3));
      buffers.forEach(DeviceBuffer::close);
    }
  }

  @OnEachDevice
  void buffersThatComeAndGoOnOtherThreadsFailNoWork(Backend backend) {
    try (Device device = withPages(backend, 2)) {
      List<DeviceBuffer> buffers = numbered(device, 3);
      AtomicBoolean isOver = new AtomicBoolean();
      CompletableFuture<Void> churn =
          onAThread(
              () -> {
                while (!isOver.get()) {
                  device.allocateSpillable(PAGE).close();
                }
              });
      try {
        for (int i = 0; i < 60; i++) {
          device.stream().copy(buffers.get(2), buffers.get(i % 2));
          device.stream().synchronize();
        }
      } finally {
        isOver.set(true);
        resultOf(churn);
      }
      assertFilled(2, buffers.get(0));
      buffers.forEach(DeviceBuffer::close);
      assertAllReturned(device);
    }
  }

  /** Each action lasts until the other stream's next has begun, if that happens soon. */
  @OnEachDevice
  void actionsThatAlwaysOverlapDoNotStarveLargerWork(Backend backend) {
    int actions = 400;
    try (Device device = withPages(backend, 2);
        CudaStream left = device.newStream();
        CudaStream right = device.newStream();
        DeviceBuffer large = device.allocateSpillable(2 * PAGE)) {
      List<DeviceBuffer> buffers = numbered(device, 2);
      AtomicInteger begun = new AtomicInteger();
      AtomicBoolean isServed = new AtomicBoolean();
      Runnable overlap =
          () -> {
            int own = begun.incrementAndGet();
            for (int i = 0; i < 100 && (i == 0 || begun.get() == own) && !isServed.get(); i++) {
              LockSupport.parkNanos(1_000_000);
            }
          };
      try (Gate gate = Gate.hold(left, buffers.get(0))) {
        gate.awaitReached();
        for (int i = 0; i < actions; i++) {
          (i % 2 == 0 ? left : right).enqueue(overlap, buffers.get(i % 2));
        }
        device.stream().enqueue(() -> isServed.set(begun.get() < actions / 2), large);
      }
      device.synchronize();
      assertTrue(isServed.get());
      buffers.forEach(DeviceBuffer::close);
    }
  }

  @OnEachDevice
  void aCancelledOrInterruptedCopyStopsWaitingForRoom(Backend backend) {
    try (Device device = withPages(backend, 1);
        CudaStream other = device.newStream();
        DeviceBuffer spilled = filledWith(device, 1);
        DeviceBuffer held = filledWith(device, 2)) {
      try (Gate gate = Gate.hold(device.stream(), held)) {
        gate.awaitReached();
        CompletableFuture<Void> copy = other.copyAsync(spilled, new byte[PAGE]);
        assertWaits(copy);
        copy.cancel(true);
        assertTrue(other.synchronize(PATIENCE));

        for (Runnable blocking : List.<Runnable>of(spilled::toByteArray, spilled::deviceAddress)) {
          Thread.currentThread().interrupt();
          assertRefused(CudaInterruptedException.class, blocking::run);
          assertTrue(Thread.interrupted());
        }
      }
      assertFilled(1, spilled);
      assertFilled(2, held);
    }
  }

  @OnEachDevice
  void aSmallDownloadThatWaitsInVainFailsOnce(Backend backend) {
    try (Device device = withPages(backend, 1);
        DeviceBuffer spilled = filledWith(device, 1);
        DeviceBuffer held = filledWith(device, 2)) {
      try (Gate gate = Gate.hold(device.stream(), held)) {
        gate.awaitReached();
        CompletableFuture<Void> download = onAThread(spilled.slice(0, KIB)::toByteArray);
        assertWaits(download);
        held.deviceAddress();
        assertInstanceOf(CudaOutOfMemoryException.class, failureOf(download));
      }
      device.synchronize();
    }
  }

  @Test
  void scratchMemoryMakesThemSpillFromAFullCard() {
    HostProfile small = HostProfile.standard().withMemory(24 * PAGE);
    try (Device device = Device.builder().host(small).open()) {
      List<DeviceBuffer> buffers = numbered(device, 24);
      DeviceBuffer last = buffers.get(23);
      device.stream().fill(last.select(4, new int[] {0, 2}), (byte) 1);
      assertArrayEquals(new int[] {0x0101_0101, 0x1717_1717}, last.slice(8, 8).toIntArray());

      buffers.forEach(buffer -> buffer.fill((byte) 0));
      last.select(4, new int[] {1, 0}).storedAs(ElementType.FLOAT32).copyFrom(new short[] {1, 2});
      assertArrayEquals(new float[] {2, 1}, last.slice(0, 8).toFloatArray());
      buffers.forEach(DeviceBuffer::close);
    }
  }

  @OnEachDevice
  void workWaitsForThePagesThatAShrinkHasDropped(Backend backend) {
    try (Device device = withPages(backend, 1);
        CudaStream other = device.newStream();
        DeviceBuffer spilled = filledWith(device, 1);
        GrowableBuffer growable = device.reserve(PAGE)) {
      growable.growTo(PAGE);
      CompletableFuture<Void> done;
      try (Gate gate = Gate.hold(other)) {
        other.fill(growable, (byte) 9);
        growable.shrinkTo(0);
        device.stream().fill(spilled, (byte) 2);
        done = device.stream().whenDone();
        assertWaits(done);
      }
      resultOf(done);
      assertFilled(2, spilled);
    }
  }

  @OnEachDevice
  void threadsThatRunAheadWithTemporariesAllFinish(Backend backend) {
    try (Device device = withPages(backend, 5)) {
      IntStream.range(0, 3)
          .mapToObj(thread -> onAThread(() -> passAlong(device)))
          .toList()
          .forEach(thread -> resultOf(thread));
      assertAllReturned(device);
    }
  }

  /** The threads' open temporaries, and the buffers of one copy, just fit. */
  private static void passAlong(Device device) {
    List<DeviceBuffer> buffers = numbered(device, 4);
    try (CudaStream stream = device.newStream()) {
      for (int i = 0; i < 12; i++) {
        try (DeviceBuffer temporary = device.allocate(PAGE)) {
          stream.copy(buffers.get(3), temporary);
          stream.copy(temporary, buffers.get(i % 2));
        }
        stream.copy(buffers.get(i % 2), buffers.get(2));
      }
      stream.synchronize();
    }
    buffers.forEach(buffer -> assertFilled(3, buffer));
    buffers.forEach(DeviceBuffer::close);
  }
}
