package dev.cubuf.features;

import static dev.cubuf.features.Bytes.assertHolds;
import static dev.cubuf.testing.Checks.MIB;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaBuffer;
import dev.cubuf.CudaMemory;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.HostProfile;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.Kind;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.TestKernels;
import java.util.List;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;

class TwoDevicesTest {
  /** More than the ring through which devices without peer access copy. */
  private static final int LARGE = 5 * MIB + 3;

  @OnEachDevice
  void twoOfOneKind(Device first, Device second) {
    checkCopies(first, second);
  }

  @Test
  void withoutPeerAccess() {
    try (Device first = Backend.HOST.open();
        Device second = isolated()) {
      checkCopies(first, second);
      checkCopies(second, first);
    }
  }

  @OnEachDevice(Backend.GPU)
  void gpuAndHostDevice(Device gpu) {
    try (Device host = Backend.HOST.open()) {
      checkCopies(gpu, host);
      checkCopies(host, gpu);
    }
  }

  private static Device isolated() {
    return Backend.HOST.builder().host(HostProfile.standard().withoutPeerAccess()).open();
  }

  private static void checkCopies(Device from, Device to) {
    // The last stream belongs to neither side.
    try (Device third = isolated()) {
      List<BiConsumer<CudaMemory, CudaMemory>> forms =
          List.of(CudaMemory::copyTo, from.stream()::copy, to.stream()::copy, third.stream()::copy);
      for (BiConsumer<CudaMemory, CudaMemory> form : forms) {
        for (Kind source : Kind.ROUTES) {
          for (Kind target : Kind.ROUTES) {
            checkLinear(from, source, to, target, 70_001, form);
          }
        }
        checkLinear(from, Kind.DEVICE, to, Kind.DEVICE, LARGE, form);
        checkPitched(from, to, form);
        checkOrder(from, to, form);
      }
    }
  }

  private static void checkLinear(
      Device from,
      Kind sourceKind,
      Device to,
      Kind targetKind,
      int size,
      BiConsumer<CudaMemory, CudaMemory> form) {
    try (CudaBuffer source = sourceKind.allocate(from, size);
        CudaBuffer target = targetKind.allocate(to, size + 9L)) {
      byte[] data = Bytes.scramble(from, source, 1);
      byte[] before = Bytes.scramble(to, target, 2);
      form.accept(source, target.slice(5, size));
      assertHolds(Bytes.patched(before, 5, data), to, target, sourceKind + " to " + targetKind);
    }
  }

  private static void checkPitched(
      Device from, Device to, BiConsumer<CudaMemory, CudaMemory> form) {
    try (Table source = new Table(from, 1003, 601, 2);
        Table target = new Table(to, 1100, 603, 2)) {
      Table.Box box = new Table.Box(7, 1, 0, 1003, 601, 2);
      form.accept(source.buffer, target.part(box));
      target.assertWritten(box, source.modelled(source.whole()), "pitched");
    }
  }

  private static void checkOrder(Device from, Device to, BiConsumer<CudaMemory, CudaMemory> form) {
    try (DeviceBuffer source = from.allocate(400);
        DeviceBuffer target = to.allocate(400)) {
      TestKernels adding = new TestKernels(to);
      new TestKernels(from).slowFill(from.newStream(), source, (byte) 1, 10);
      form.accept(source, target);
      from.newStream().fill(source, (byte) 0);
      adding.addInts(to.newStream(), target, 0x01010101);
      assertHolds(Bytes.repeated(400, (byte) 2), to, target, "between two kernels");
    }
  }

  @Test
  void kernelsRefuseMemoryAndStreamsOfOtherHardware() {
    try (Device first = Backend.HOST.open();
        Device second = isolated()) {
      TestKernels kernels = new TestKernels(first);
      assertThrows(
          IllegalArgumentException.class,
          () -> kernels.addInts(first.stream(), second.allocate(4), 1));
      assertThrows(
          IllegalArgumentException.class,
          () -> kernels.addInts(second.stream(), first.allocate(4), 1));
    }
  }

  @Test
  void onlyDevicesWithoutPeerAccessUseStagingMemory() {
    Isolated.run(TwoDevicesTest::watchStaging);
  }

  /** Staging memory belongs to the process, so this needs a fresh one. */
  private static void watchStaging() {
    try (Device first = Device.host();
        Device peer = Device.host();
        Device far = isolated()) {
      first.allocate(LARGE).copyTo(peer.allocate(LARGE));
      assertEquals(0, first.stats().stagingBytes());
      first.allocate(LARGE).copyTo(far.allocate(LARGE));
      assertTrue(first.stats().stagingBytes() > 0);
    }
  }
}
