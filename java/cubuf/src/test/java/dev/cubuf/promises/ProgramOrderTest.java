package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MOMENT;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.contents;
import static dev.cubuf.testing.Checks.filled;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.cubuf.CudaBuffer;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.HostBuffer;
import dev.cubuf.HostProfile;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.Kind;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.TestKernels;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.function.Executable;

/** Promise 2: work on the same bytes keeps the order of the calls, and other work overlaps. */
class ProgramOrderTest {
  private static final int HALF = 4 * KIB;

  @OnEachDevice
  void oneSharedByteOrdersTwoStreams(Device device) throws Exception {
    for (Kind kind : Kind.ROUTES) {
      checkHazards(device, device, kind);
    }
  }

  @OnEachDevice
  void oneSharedByteOrdersTwoDevices(Device device, Device twin) throws Exception {
    try (Device host = Device.builder().host(HostProfile.standard().withoutPeerAccess()).open()) {
      for (Kind kind : List.of(Kind.DEVICE, Kind.PINNED)) {
        checkHazards(device, twin, kind);
        checkHazards(device, host, kind);
        checkHazards(host, device, kind);
      }
    }
  }

  private static void checkHazards(Device first, Device second, Kind kind) throws Exception {
    try (CudaStream early = first.newStream();
        CudaStream late = second.newStream();
        CudaBuffer shared = kind.allocate(first, 2 * HALF - 1);
        DeviceBuffer seenEarly = first.allocate(HALF);
        DeviceBuffer seenLate = second.allocate(HALF)) {
      CudaBuffer left = shared.slice(0, HALF);
      CudaBuffer right = shared.slice(HALF - 1, HALF);
      Runnable writeEarly = () -> early.fill(left, (byte) 1);
      Runnable writeLate = () -> late.fill(right, (byte) 2);
      List<Hazard> hazards =
          List.of(
              new Hazard(writeEarly, () -> late.copy(right, seenLate), seenLate.slice(0, 1), 1),
              new Hazard(() -> early.copy(left, seenEarly), writeLate, seenEarly, 0),
              new Hazard(writeEarly, writeLate, right, 2));
      for (Hazard hazard : hazards) {
        Roadblock.play(
            first,
            roadblock -> {
              shared.fill((byte) 0);
              roadblock.block(early);
              hazard.early().run();
              hazard.late().run();
              assertFalse(late.synchronize(MOMENT), "The later call on " + kind + " went ahead");
              roadblock.releaseStillBlocking();
              early.synchronize();
              late.synchronize();
              assertFilled(hazard.expected(), hazard.outcome());
            });
      }
    }
  }

  private record Hazard(Runnable early, Runnable late, CudaBuffer outcome, int expected) {}

  @OnEachDevice
  void aRunningKernelsWriteComesBeforeALaterKernelsRead(Device device) {
    TestKernels kernels = new TestKernels(device);
    DeviceBuffer shared = device.allocate(HALF);
    DeviceBuffer seen = device.allocate(HALF);
    for (int value = 1; value <= 2; value++) {
      kernels.slowFill(device.newStream(), shared, (byte) value, 50);
      kernels.copyBytes(device.newStream(), shared, seen);
      assertFilled(value, seen);
    }
  }

  @OnEachDevice
  void blockingCallsAndNewViewsWaitForTheirBytes(Device device) throws Exception {
    PinnedBuffer buffer = device.allocatePinned(HALF);
    DeviceBuffer seen = device.allocate(HALF);
    ByteBuffer earlierView = buffer.asByteBuffer();
    List<IntSupplier> reads =
        List.of(
            () -> contents(buffer)[0],
            () -> buffer.asByteBuffer().get(0),
            () -> buffer.slice(HALF - 1, 1).asByteBuffer().get(0),
            () -> {
              buffer.await();
              return earlierView.get(0);
            },
            () -> {
              seen.copyFrom(buffer);
              return contents(seen)[0];
            },
            () -> {
              seen.copyFrom(earlierView.duplicate());
              return contents(seen)[0];
            });
    for (IntSupplier read : reads) {
      Roadblock.play(
          device,
          roadblock -> {
            buffer.fill((byte) 0);
            roadblock.block(device.stream());
            device.stream().fill(buffer, (byte) 1);
            Background reader =
                Background.start(() -> assertEquals(1, read.getAsInt())).awaitWaiting();
            roadblock.releaseStillBlocking();
            reader.join();
          });
    }
  }

  @OnEachDevice
  void blockingWritesAndNewViewsWaitForQueuedReads(Device device) throws Exception {
    PinnedBuffer buffer = device.allocatePinned(HALF);
    DeviceBuffer seen = device.allocate(HALF);
    List<Executable> writes =
        List.of(
            () -> buffer.fill((byte) 2),
            () -> buffer.copyFrom(filled(HALF, 2)),
            () -> buffer.asByteBuffer().put(filled(HALF, 2)));
    for (Executable write : writes) {
      Roadblock.play(
          device,
          roadblock -> {
            buffer.fill((byte) 1);
            roadblock.block(device.stream());
            device.stream().copy(buffer, seen);
            Background writer = Background.start(write).awaitWaiting();
            roadblock.releaseStillBlocking();
            writer.join();
            assertFilled(1, seen);
            assertFilled(2, buffer);
          });
    }
  }

  @OnEachDevice
  void workOnAdjacentSlicesOverlaps(Device device) throws Exception {
    CudaStream blocked = device.newStream();
    CudaStream free = device.newStream();
    for (Kind kind : List.of(Kind.DEVICE, Kind.PINNED)) {
      CudaBuffer whole = kind.allocate(device, 3 * HALF);
      CudaBuffer middle = whole.slice(HALF, HALF);
      Roadblock.play(
          device,
          roadblock -> {
            whole.fill((byte) 0);
            roadblock.block(blocked);
            blocked.fill(whole.slice(0, HALF), (byte) 1);
            blocked.fill(whole.slice(2 * HALF, HALF), (byte) 1);
            free.fill(middle, (byte) 2);
            free.synchronize();
            assertFilled(2, middle);
            if (middle instanceof HostBuffer host) {
              assertEquals(2, host.asByteBuffer().get(0));
            }
            roadblock.releaseStillBlocking();
            assertFilled(1, whole.slice(0, HALF));
          });
    }
  }

  @OnEachDevice
  void kernelsThatShareAReadOnlyArgumentOverlap(Device device) throws Exception {
    TestKernels kernels = new TestKernels(device);
    CudaStream blocked = device.newStream();
    CudaStream free = device.newStream();
    DeviceBuffer table = device.allocate(HALF);
    DeviceBuffer first = device.allocate(HALF);
    DeviceBuffer second = device.allocate(HALF);
    Roadblock.play(
        device,
        roadblock -> {
          table.fill((byte) 1);
          roadblock.block(blocked);
          kernels.copyBytes(blocked, table, first);
          kernels.copyBytes(free, table, second);
          assertFilled(1, second);

          kernels.addInts(free, table, 0x01010101);
          assertFalse(free.synchronize(MOMENT), "An unwrapped argument counts as written");
          roadblock.releaseStillBlocking();
          assertFilled(1, first);
          assertFilled(2, table);
        });
  }

  @OnEachDevice
  void aCopyOfAnNioBufferFollowsTheWorkOnItsClosedRegistration(Device device) {
    ByteBuffer direct = ByteBuffer.allocateDirect(KIB);
    DeviceBuffer target = device.allocate(KIB);
    Background copy;
    try (Gate gate = Gate.hold(device.stream())) {
      try (PinnedBuffer registered = device.register(direct)) {
        device.stream().fill(registered, (byte) 7);
      }
      copy = Background.start(() -> target.copyFrom(direct)).awaitWaiting();
    }
    copy.join();
    assertFilled(7, target);
  }

  @OnEachDevice
  void aQueuedCopyOfAnNioBufferFollowsTheWorkOnItsClosedRegistration(Device device) {
    ByteBuffer direct = ByteBuffer.allocateDirect(KIB);
    DeviceBuffer target = device.allocate(KIB);
    CudaStream other = device.newStream();
    try (Gate gate = Gate.hold(device.stream())) {
      try (PinnedBuffer registered = device.register(direct)) {
        device.stream().fill(registered, (byte) 7);
      }
      CompletableFuture<Void> copy = other.copyAsync(direct, target);
      assertFalse(other.synchronize(MOMENT));
      gate.release();
      copy.join();
    }
    assertFilled(7, target);
  }
}
