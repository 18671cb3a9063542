package dev.cubuf.features;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.MOMENT;
import static dev.cubuf.testing.Checks.assertMentions;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.Budget;
import dev.cubuf.CudaBuffer;
import dev.cubuf.CudaFatalException;
import dev.cubuf.CudaGraph;
import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ElementType;
import dev.cubuf.GrowableBuffer;
import dev.cubuf.MemoryKind;
import dev.cubuf.MemoryStats;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Kind;
import dev.cubuf.testing.OnEachDevice;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Peaks, copied bytes, waits, and who is named when memory runs out. */
class StatisticsTest {
  @OnEachDevice
  void eachKindKeepsItsPeak(Device device) {
    for (Kind kind : Kind.values()) {
      try (CudaBuffer first = kind.allocate(device, 1000);
          CudaBuffer second = kind.allocate(device, 24)) {
        assertEquals(first.byteSize() + second.byteSize(), device.stats().peakBytes(kind.pool));
      }
      kind.allocate(device, 1).close();
      assertEquals(1024, device.stats().peakBytes(kind.pool));
    }
    try (GrowableBuffer growable = device.reserve(MIB)) {
      growable.growTo(5000);
      growable.shrinkTo(0);
      assertEquals(5000, device.stats().peakBytes(MemoryKind.DEVICE));
    }
  }

  private static void assertCopies(Device device, long up, long down, Runnable work) {
    MemoryStats before = device.stats();
    work.run();
    device.synchronize();
    MemoryStats after = device.stats();
    assertEquals(
        List.of(up, down),
        List.of(
            after.bytesUploaded() - before.bytesUploaded(),
            after.bytesDownloaded() - before.bytesDownloaded()));
  }

  @OnEachDevice
  void everyWayOverTheBusCountsOnce(Device device) {
    CudaStream stream = device.stream();
    for (int size : new int[] {KIB, 3 * MIB}) {
      DeviceBuffer buffer = device.allocate(size);
      DeviceBuffer other = device.allocate(size);
      PinnedBuffer pinned = device.allocatePinned(size);
      int[] pieces = {7, 1, 5, 3};
      assertCopies(device, size, 0, () -> buffer.copyFrom(new byte[size]));
      assertCopies(device, 0, size, () -> buffer.copyTo(new byte[size]));
      assertCopies(device, 0, size, () -> resultOf(stream.copyAsync(buffer, new byte[size])));
      assertCopies(device, size, 0, () -> stream.copy(pinned, buffer));
      assertCopies(device, 0, size, () -> buffer.copyTo(pinned));
      assertCopies(device, size, 0, () -> buffer.copyFrom(pinned.asByteBuffer()));
      assertCopies(
          device, 0, 64, () -> stream.copy(buffer.select(16, pieces), pinned.select(16, pieces)));
      assertCopies(
          device,
          size,
          0,
          () -> buffer.storedAs(ElementType.FLOAT16).copyFrom(new float[size / 2]));
      assertCopies(device, 0, 0, () -> buffer.copyTo(other));
      assertCopies(device, 0, 0, () -> pinned.copyFrom(new byte[size]));
      assertCopies(device, 0, 0, () -> buffer.fill((byte) 1));
      List.of(buffer, other, pinned).forEach(CudaBuffer::close);
    }
  }

  @OnEachDevice
  void aGraphCountsAtEachReplay(Device device) {
    try (DeviceBuffer buffer = device.allocate(KIB);
        PinnedBuffer pinned = device.allocatePinned(KIB);
        CudaGraph graph =
            device.capture(
                stream -> {
                  stream.copy(pinned, buffer);
                  stream.copy(buffer.slice(0, 8), pinned.slice(0, 8));
                })) {
      assertEquals(0, device.stats().bytesUploaded());
      assertCopies(
          device,
          3 * KIB,
          24,
          () -> IntStream.range(0, 3).forEach(i -> device.stream().launch(graph)));
    }
  }

  @OnEachDevice
  void onlyAllocationsThatMayWaitAndFindNoRoomCountAsWaits(Backend backend) {
    try (Device device = backend.builder().deviceLimit(MIB).open();
        DeviceBuffer all = device.allocate(MIB)) {
      assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(1, Duration.ZERO));
      assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(all.byteSize() + 1));
      assertEquals(Duration.ZERO, device.stats().allocationWaitTime());
      assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(1, MOMENT));
      assertEquals(1, device.stats().allocationWaits());
      assertTrue(device.stats().allocationWaitTime().compareTo(MOMENT) >= 0);
    }
  }

  @OnEachDevice
  void aFullDeviceNamesItsThreeLargestBudgets(Backend backend) {
    try (Device device = backend.builder().deviceLimit(1000).open()) {
      List<DeviceBuffer> all =
          List.of(
              device.budget("query", 1000).allocate(200),
              device.budget("query", 1000).allocate(200),
              device.budget("model", 1000).allocate(300),
              device.budget("small", 1000).allocate(50),
              device.allocate(250));
      String message =
          assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(1)).getMessage();
      assertTrue(
          message.endsWith(
              "Largest budgets: 400 bytes in \"query\", 300 bytes in \"model\", 250 bytes in no"
                  + " budget"),
          message);
      all.forEach(DeviceBuffer::close);
    }
  }

  @OnEachDevice
  void aBudgetsSpilledBytesDoNotHideWhatIsInNoBudget(Backend backend) {
    try (Device device = backend.builder().deviceLimit(4 * MIB).open();
        Budget budget = device.budget("columns", 4 * MIB)) {
      DeviceBuffer column = budget.allocateSpillable(4 * MIB);
      column.fill((byte) 1);
      try (DeviceBuffer all = device.allocate(4 * MIB)) {
        assertEquals(column.byteSize(), device.stats().bytesAway());
        assertMentions(
            assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(1)).getMessage(),
            all.byteSize() + " bytes in no budget");
      }
    }
  }

  @OnEachDevice
  void namingTheHoldersKeepsWhyNothingCouldSpill(Backend backend) {
    try (Device device = backend.builder().deviceLimit(2 * MIB).pinnedLimit(MIB).open();
        Budget budget = device.budget("columns", 2 * MIB);
        DeviceBuffer column = budget.allocateSpillable(2 * MIB)) {
      column.fill((byte) 1);
      var refusal = assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(1));
      assertMentions(refusal.getMessage(), "Largest budgets");
      assertEquals(1, refusal.getSuppressed().length);
      assertMentions(refusal.getSuppressed()[0].getMessage(), "pinnedLimit");
    }
  }

  private static List<DeviceBuffer> loadWeights(Budget budget) {
    return Stream.generate(() -> budget.allocate(100)).limit(5).toList();
  }

  @OnEachDevice
  void withTrackingItNamesTheSitesThatCountAgainstTheLimit(Backend backend) {
    try (Device device = backend.builder().deviceLimit(KIB).trackAllocations().open();
        Budget budget = device.budget("model", 500);
        DeviceBuffer outside = device.upload(new byte[400]);
        PinnedBuffer pinned = device.allocatePinned(777);
        DeviceBuffer borrowed = device.borrow(outside.deviceAddress(), 333)) {
      List<DeviceBuffer> weights = loadWeights(budget);
      String ofDevice =
          assertThrows(CudaOutOfMemoryException.class, () -> device.allocate(200)).getMessage();
      String sites = ofDevice.substring(ofDevice.indexOf("Largest allocation sites: "));
      assertTrue(
          sites.matches(".*: 500 bytes in .*loadWeights.*, 400 bytes in [^,]*withTracking[^,]*"),
          sites);
      assertFalse(
          sites.contains(pinned.byteSize() + " bytes")
              || sites.contains(borrowed.byteSize() + " bytes"),
          sites);

      String ofBudget =
          assertThrows(CudaOutOfMemoryException.class, () -> budget.allocate(1)).getMessage();
      assertTrue(ofBudget.matches(".*sites: 500 bytes in [^,]*loadWeights[^,]*"), ofBudget);
      weights.forEach(DeviceBuffer::close);
    }
  }

  @Test
  void askingFindsAFaultThatNoCallHasSeen() {
    Device device = Device.host();
    try (device) {
      assertEquals(new UUID(0, 0), device.info().uuid());
      device.hostControls().failCall(0, 999);
      assertFalse(device.isLost());
      device.hostControls().failCall(0, 700);
      assertTrue(device.isLost());
      assertThrows(CudaFatalException.class, () -> device.allocate(1));
    }
    assertTrue(device.isLost());
  }
}
