package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertAllReturned;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.collectUntil;
import static dev.cubuf.testing.Checks.filled;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cubuf.CudaBuffer;
import dev.cubuf.CudaModule;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.HostBuffer;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.Kind;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.TestKernels;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Promise 3: queued work holds what it uses, and closing does not wait for it. */
class QueuedWorkTest {
  private static final int SIZE = 16 * KIB;

  @OnEachDevice
  void aClosedSourceKeepsItsBytesAndDelaysNoOtherStream(Device device) throws Exception {
    CudaStream slow = device.newStream();
    CudaStream other = device.newStream();
    DeviceBuffer result = device.allocate(SIZE);
    for (Kind kind : List.of(Kind.DEVICE, Kind.PINNED, Kind.MAPPED)) {
      Roadblock.play(
          device,
          roadblock -> {
            result.fill((byte) 0);
            CudaBuffer source = kind.filled(device, SIZE, 1);
            roadblock.block(slow);
            slow.copy(source, result);
            source.close();
            source.close();

            List<CudaBuffer> successors =
                Stream.generate(() -> kind.allocate(device, SIZE)).limit(8).toList();
            successors.forEach(successor -> other.fill(successor, (byte) 2));
            other.synchronize();
            roadblock.releaseStillBlocking();

            assertFilled(1, result);
            successors.forEach(CudaBuffer::close);
          });
    }
  }

  @OnEachDevice
  void aClosedTargetIsWrittenIntoNoOtherAllocation(Device device) throws Exception {
    Roadblock.play(
        device,
        roadblock -> {
          try (DeviceBuffer target = device.allocate(SIZE)) {
            roadblock.block(device.stream());
            device.stream().fill(target, (byte) 1);
          }
          List<CudaBuffer> successors = Kind.DEVICE.successors(device, SIZE, 2);
          roadblock.releaseStillBlocking();
          device.synchronize();
          successors.forEach(successor -> assertFilled(2, successor));
          successors.forEach(CudaBuffer::close);
        });
  }

  @OnEachDevice
  void actionsAndArrayCopiesHoldClosedBuffers(Backend backend) {
    Isolated.run(
        () -> {
          try (Device device = backend.open()) {
            for (Kind kind : Kind.values()) {
              readAfterClose(device, kind);
              assertAllReturned(device);
            }
          }
        });
  }

  private static void readAfterClose(Device device, Kind kind) {
    CudaStream stream = device.stream();
    CudaBuffer source = kind.filled(device, SIZE, 1);
    byte[] copied = new byte[SIZE];
    byte[] viewed = new byte[SIZE];
    CompletableFuture<Void> copy;
    try (Gate gate = Gate.hold(stream)) {
      copy = stream.copyAsync(source, copied);
      if (source instanceof HostBuffer host) {
        stream.enqueue(() -> host.asByteBuffer().get(viewed), host);
      }
      source.close();
      assertThrows(IllegalStateException.class, () -> stream.enqueue(() -> {}, source));
      kind.successors(device, SIZE, 2).forEach(CudaBuffer::close);
      device.trim();
    }
    copy.join();
    stream.synchronize();
    assertArrayEquals(filled(SIZE, 1), copied);
    assertArrayEquals(filled(SIZE, kind == Kind.DEVICE ? 0 : 1), viewed);
  }

  @OnEachDevice
  void anUnreachableSourceKeepsItsBytes(Device device) {
    DeviceBuffer result = device.allocate(SIZE);
    try (Gate gate = Gate.hold(device.stream())) {
      device.stream().copy(Kind.DEVICE.filled(device, SIZE, 1), result);
      collectUntil("the source is reclaimed", () -> device.stats().leakedBuffers() == 1);
      Kind.DEVICE.successors(device, SIZE, 2).forEach(CudaBuffer::close);
    }
    assertFilled(1, result);
  }

  @OnEachDevice
  void aLaunchOutlivesItsModuleStreamAndArguments(Device device) throws Exception {
    DeviceBuffer result = device.allocate(SIZE);
    Roadblock.play(
        device,
        roadblock -> {
          TestKernels kernels = new TestKernels(device);
          try (CudaStream stream = device.newStream();
              CudaModule module = kernels.module();
              DeviceBuffer source = device.allocate(SIZE)) {
            source.fill((byte) 0);
            kernels.copyBytes(stream, source, result);
            source.fill((byte) 1);
            roadblock.block(stream);
            kernels.copyBytes(stream, source, result);
          }
          roadblock.releaseStillBlocking();
          assertFilled(1, result);
        });
  }

  @OnEachDevice
  void allocationWaitsForClosedMemoryBeforeItGivesUp(Backend backend) {
    try (Device device = backend.builder().deviceLimit(4 * MIB).open()) {
      List<Consumer<DeviceBuffer>> works =
          List.of(
              whole -> device.stream().fill(whole, (byte) 1),
              whole -> device.stream().enqueue(() -> {}, whole));
      for (Consumer<DeviceBuffer> work : works) {
        Background allocation;
        try (Gate gate = Gate.hold(device.stream())) {
          try (DeviceBuffer whole = device.allocate(4 * MIB)) {
            work.accept(whole);
          }
          allocation = Background.start(() -> device.allocate(4 * MIB).close()).awaitWaiting();
        }
        allocation.join();
      }
      assertEquals(0, device.stats().forcedCollections());
    }
  }

  @OnEachDevice
  void closingTheDeviceWaitsForQueuedWork(Device device) {
    DeviceBuffer source = device.allocate(SIZE);
    byte[] result = new byte[SIZE];
    CompletableFuture<Void> copy;
    Background closing;
    try (CudaStream stream = device.newStream();
        Gate gate = Gate.hold(stream)) {
      stream.fill(source, (byte) 1);
      copy = stream.copyAsync(source, result);
      closing = Background.start(device::close).awaitWaiting();
    }
    closing.join();
    assertArrayEquals(filled(SIZE, 1), result);
    copy.join();
    assertEquals(0, device.stats().bytesReserved());
    assertThrows(IllegalStateException.class, () -> source.fill((byte) 0));
  }
}
