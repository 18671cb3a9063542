package dev.cubuf.features;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.Budget;
import dev.cubuf.CudaException;
import dev.cubuf.CudaFatalException;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.MemoryKind;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.OnEachDevice;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@code tryAllocate} answers with what there is now. */
class TryAllocateTest {
  @OnEachDevice
  void itFillsTheLimitAndThenRefusesWithoutACollection(Backend backend) {
    try (Device device = backend.builder().deviceLimit(4 * MIB).open()) {
      List<DeviceBuffer> all =
          Stream.generate(() -> device.tryAllocate(MIB).orElseThrow()).limit(4).toList();
      assertEquals(Optional.empty(), device.tryAllocate(1));
      assertEquals(Optional.empty(), device.tryAllocate(Long.MAX_VALUE));
      assertEquals(0, device.tryAllocate(0).orElseThrow().byteSize());
      assertEquals(
          List.of(0L, 0L),
          List.of(device.stats().forcedCollections(), device.stats().allocationWaits()));

      all.get(0).fill((byte) 1);
      all.get(0).close();
      assertFilled(0, device.tryAllocate(MIB).orElseThrow());
      all.forEach(DeviceBuffer::close);
    }
  }

  @OnEachDevice
  void itDoesNotWaitForQueuedWork(Backend backend) {
    try (Device device = backend.builder().deviceLimit(4 * MIB).open()) {
      try (Gate gate = Gate.hold(device.stream())) {
        gate.awaitReached();
        try (DeviceBuffer buffer = device.allocate(4 * MIB)) {
          device.stream().fill(buffer, (byte) 1);
        }
        assertEquals(Optional.empty(), device.tryAllocate(4 * MIB));
      }
      device.stream().synchronize();
      assertTrue(device.tryAllocate(4 * MIB).isPresent());
    }
  }

  @OnEachDevice
  void finishedWorkIsInTheWayOfNoCallThatDoesNotWait(Backend backend) {
    try (Device device = backend.builder().deviceLimit(2 * MIB).open()) {
      assertFinishedWorkHoldsNothing(device, () -> device.tryAllocate(2 * MIB).orElseThrow());
      assertFinishedWorkHoldsNothing(device, () -> device.allocate(2 * MIB, Duration.ZERO));
      assertFinishedWorkHoldsNothing(
          device,
          () -> {
            device.trim();
            assertEquals(0, device.stats().bytesReserved(MemoryKind.DEVICE));
            return device.allocate(2 * MIB);
          });
    }
    try (Device device = backend.open();
        Budget budget = device.budget("tenant", 2 * MIB)) {
      assertFinishedWorkHoldsNothing(device, () -> budget.tryAllocate(2 * MIB).orElseThrow());
      assertFinishedWorkHoldsNothing(device, () -> budget.allocate(2 * MIB, Duration.ZERO));
    }
  }

  @OnEachDevice
  void finishedWorkOnASpillableBufferIsNotInTheWay(Backend backend) {
    try (Device device = backend.builder().deviceLimit(2 * MIB).open();
        CudaStream other = device.newStream();
        PinnedBuffer pinned = device.allocatePinned(2 * MIB)) {
      for (int round = 0; round < 20; round++) {
        try (DeviceBuffer buffer = device.allocateSpillable(2 * MIB)) {
          device.stream().fill(buffer, (byte) 1);
          other.fill(buffer, (byte) 2);
          buffer.copyTo(pinned);
        }
        device.allocate(2 * MIB, Duration.ZERO).close();
      }
    }
  }

  /** The dispatcher ends with the last device, and the next one may be in use before it is back. */
  @Test
  void finishedWorkIsNotInTheWayRightAfterOpening() {
    Isolated.run(
        () -> {
          for (int round = 0; round < 200; round++) {
            try (Device device = Device.builder().host().deviceLimit(4 * KIB).open()) {
              try (DeviceBuffer buffer = device.allocate(4 * KIB)) {
                device.stream().fill(buffer, (byte) 1);
              }
              device.synchronize();
              device.tryAllocate(4 * KIB).orElseThrow().close();
            }
          }
        });
  }

  /** Each wait is for one stream, and tells nothing of the others that the work has followed. */
  private static void assertFinishedWorkHoldsNothing(Device device, Supplier<DeviceBuffer> all) {
    try (CudaStream first = device.newStream();
        CudaStream second = device.newStream();
        PinnedBuffer one = device.allocatePinned(MIB);
        PinnedBuffer other = device.allocatePinned(MIB)) {
      for (int round = 0; round < 10; round++) {
        try (DeviceBuffer buffer = all.get()) {
          first.fill(buffer, (byte) 1);
          buffer.slice(0, MIB).copyTo(one);
        }
        try (DeviceBuffer buffer = all.get()) {
          device.stream().fill(buffer, (byte) 2);
          first.copy(buffer.slice(0, MIB), one);
          second.copy(buffer.slice(MIB, MIB), other);
        }
        one.await();
        other.await();
      }
    }
  }

  @OnEachDevice
  @Tag("alone")
  void cachedMemoryOfAnotherSizeMakesWayWithinTheLimit(Backend backend) {
    try (Device device = backend.builder().deviceLimit(8 * MIB).open()) {
      int atOnce = 0;
      for (long mib : new long[] {8, 5, 7, 2, 8, 4, 6, 3, 8}) {
        Optional<DeviceBuffer> buffer = device.tryAllocate(mib * MIB);
        assertTrue(device.stats().bytesReserved() <= 8 * MIB);
        buffer.ifPresent(DeviceBuffer::close);
        atOnce += buffer.isPresent() ? 1 : 0;
      }
      // A stalled machine may keep the driver from freeing in time.
      assertTrue(atOnce >= 7, atOnce + " of 9");
    }
  }

  @Test
  void aFullCardIsARefusalAndOtherFaultsAreThrown() {
    Device device = Device.host();
    try (device) {
      // Two sizes of slab, and both again in case freed cache has made room.
      device.hostControls().failCalls(0, 4, 2);
      assertEquals(Optional.empty(), device.tryAllocate(KIB));
      device.hostControls().failCall(0, 999);
      assertEquals(999, assertThrows(CudaException.class, () -> device.tryAllocate(KIB)).code());
      assertRefused(IllegalArgumentException.class, () -> device.tryAllocate(-1), "-1");
      device.hostControls().failCall(0, 700);
      assertThrows(CudaFatalException.class, () -> device.tryAllocate(KIB));
      assertThrows(CudaFatalException.class, () -> device.tryAllocate(Long.MAX_VALUE));
      assertEquals(0, device.stats().peakBytes(MemoryKind.DEVICE));
    }
    assertThrows(IllegalStateException.class, () -> device.tryAllocate(KIB));
  }
}
