package dev.cubuf.features;

import static dev.cubuf.PrefetchLocation.DEVICE;
import static dev.cubuf.PrefetchLocation.HOST;
import static dev.cubuf.PrefetchLocation.NONE;
import static dev.cubuf.features.Bytes.assertBytes;
import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.PATIENCE;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.contents;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.Grid;
import dev.cubuf.HostProfile;
import dev.cubuf.Kernel;
import dev.cubuf.ManagedAdvice;
import dev.cubuf.ManagedBuffer;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.PrefetchLocation;
import dev.cubuf.Selection;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import dev.cubuf.testing.TestKernels;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The prefetches that cubuf makes by itself. */
class PlacementTest {
  private static final int PART = 2 * MIB;

  private static ManagedBuffer part(ManagedBuffer buffer, int index) {
    return buffer.slice((long) index * PART, PART);
  }

  private static void assertSent(ManagedBuffer buffer, PrefetchLocation... parts) {
    assertEquals(
        List.of(parts),
        IntStream.range(0, parts.length)
            .mapToObj(index -> part(buffer, index).lastPrefetchLocation())
            .toList());
  }

  @OnEachDevice
  void everyKindOfUploadSendsItsTargetAhead(Device device) {
    byte[] data = RandomData.bytes(1, PART);
    PinnedBuffer pinned = device.allocatePinned(PART);
    pinned.copyFrom(data);
    List<Consumer<ManagedBuffer>> uploads =
        List.of(
            target -> target.copyFrom(data),
            target -> target.copyFrom(pinned),
            target -> target.copyFrom(pinned.asByteBuffer()),
            target -> target.copyFrom(pinned.select(PART / 2, new int[] {0, 1})),
            target -> device.stream().copy(pinned, target),
            target -> device.stream().copyAsync(data, target).join());
    for (Consumer<ManagedBuffer> upload : uploads) {
      try (ManagedBuffer buffer = device.allocateManaged(3 * PART)) {
        upload.accept(part(buffer, 1));
        assertSent(buffer, NONE, DEVICE, NONE);
        assertBytes(data, contents(part(buffer, 1)), "the upload");
        assertFilled(0, part(buffer, 2));
      }
    }
  }

  @OnEachDevice
  void aLaunchBringsItsOwnArgumentsAndViewsAndDownloadsMoveNothing(Device device) {
    ManagedBuffer buffer = device.allocateManaged(3 * PART);
    byte[] data = RandomData.bytes(2, PART);
    buffer.asByteBuffer().put(data);
    assertBytes(data, contents(part(buffer, 0)), "the download");
    assertSent(buffer, NONE, NONE, NONE);

    new TestKernels(device).copyBytes(device.stream(), part(buffer, 0), part(buffer, 2));
    assertBytes(data, Bytes.of(part(buffer, 2).asByteBuffer()), "the kernel's copy");
    assertSent(buffer, DEVICE, NONE, DEVICE);
  }

  @OnEachDevice
  void adviceAndOwnPrefetchesComeFirst(Device device) {
    TestKernels kernels = new TestKernels(device);
    ManagedBuffer buffer = device.allocateManaged(4 * PART);
    part(buffer, 0).advise(ManagedAdvice.PREFER_HOST);
    part(buffer, 1).advise(ManagedAdvice.ACCESSED_BY_DEVICE);
    part(buffer, 2).prefetchToHost(device.stream());
    part(buffer, 3).advise(ManagedAdvice.READ_MOSTLY);
    buffer.copyFrom(new byte[4 * PART]);
    kernels.addInts(device.stream(), buffer, 0x01010101);
    assertSent(buffer, NONE, NONE, HOST, DEVICE);

    buffer.clearAdvice(ManagedAdvice.ACCESSED_BY_DEVICE);
    kernels.addInts(device.stream(), buffer, 0x01010101);
    assertSent(buffer, NONE, DEVICE, HOST, DEVICE);
    assertFilled(2, buffer);
  }

  @OnEachDevice
  void aSmallArgumentIsLeftToFaults(Device device) {
    ManagedBuffer buffer = device.allocateManaged(PART);
    new TestKernels(device).addInts(device.stream(), buffer.slice(0, 4 * KIB), 1);
    assertEquals(NONE, buffer.slice(0, 4 * KIB).lastPrefetchLocation());
  }

  @OnEachDevice
  void closingWaitsForAQueuedPrefetch(Device device) {
    TestKernels kernels = new TestKernels(device);
    ManagedBuffer target = device.allocateManaged(PART);
    try (Gate unused = Gate.hold(device.stream());
        ManagedBuffer source = device.allocateManaged(PART)) {
      source.fill((byte) 7);
      kernels.copyBytes(device.stream(), source, target);
    }
    assertFilled(7, target);
  }

  @OnEachDevice
  void aPrefetchDoesNotWaitForOtherBytesInItsPages(Device device) {
    TestKernels kernels = new TestKernels(device);
    ManagedBuffer buffer = device.allocateManaged(3 * PART);
    buffer.asByteBuffer();
    try (CudaStream other = device.newStream();
        Gate unused = Gate.hold(other, buffer.slice(PART - 4, 8))) {
      kernels.addInts(device.stream(), buffer.slice(0, PART - 4), 1);
      assertTrue(device.stream().synchronize(PATIENCE));
      resultOf(device.stream().copyAsync(new byte[PART - 4], buffer.slice(PART + 4, PART - 4)));
    }
    assertSent(buffer, DEVICE, DEVICE, NONE);
  }

  @OnEachDevice
  void aPrefetchDoesNotWaitForTheGapsOfASelection(Device device) {
    Kernel addInts = new TestKernels(device).module().kernel("addInts");
    ManagedBuffer buffer = device.allocateManaged(3 * PART);
    buffer.asByteBuffer();
    Selection ends = buffer.select(PART, new int[] {0, 2});
    try (CudaStream other = device.newStream();
        Gate unused = Gate.hold(other, part(buffer, 1))) {
      addInts.launch(device.stream(), Grid.covering(1), ends, 1, 1L);
      assertTrue(device.stream().synchronize(PATIENCE));
    }
  }

  @Test
  void nothingIsPrefetchedThatDoesNotFit() {
    Device.Builder small = Backend.HOST.builder().host(HostProfile.standard().withMemory(3 * PART));
    try (Device device = small.open()) {
      ManagedBuffer buffer = device.allocateManaged(2 * PART);
      try (DeviceBuffer unused = device.allocate(2 * PART)) {
        buffer.copyFrom(new byte[2 * PART]);
      }
      assertSent(buffer, NONE, NONE);
    }
    try (Device device = small.allowOversubscription().open()) {
      TestKernels kernels = new TestKernels(device);
      ManagedBuffer first = device.allocateManaged(2 * PART);
      kernels.addInts(device.stream(), part(first, 0), 1);
      ManagedBuffer second = device.allocateManaged(2 * PART);
      kernels.copyBytes(device.stream(), first, second);
      assertSent(first, DEVICE, NONE);
      assertSent(second, NONE, NONE);
      assertEquals(1, second.asIntBuffer().get());
    }
  }
}
