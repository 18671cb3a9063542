package dev.cubuf.driver;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.MOMENT;
import static dev.cubuf.testing.Checks.assertAllReturned;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.assertWorks;
import static dev.cubuf.testing.Checks.eventually;
import static dev.cubuf.testing.Checks.filled;
import static dev.cubuf.testing.Checks.resultOf;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaException;
import dev.cubuf.CudaFatalException;
import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ManagedBuffer;
import dev.cubuf.PinnedBuffer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What real drivers and GPUs do, and the host device does not. */
@Tag("stand-in")
class DriverQuirksTest {
  @TempDir Path folder;

  @Test
  void exclusiveManagedAccessWaitsForHiddenStreamsAndAsksTheDriver() throws IOException {
    StandIn.run(
        folder,
        () -> {
          StandIn.set(StandIn.CONCURRENT_MANAGED_ACCESS, 0);
          try (Device device = Device.builder().allowExclusiveManagedAccess().open();
              Device other = Device.open()) {
            ManagedBuffer managed = device.allocateManaged(KIB);
            managed.fill((byte) 1);
            DeviceBuffer unrelated = other.allocate(KIB);
            StandIn.set("hold", "");
            // This pattern takes a kernel, on a hidden stream.
            CompletableFuture<Void> fill = CompletableFuture.runAsync(() -> unrelated.fillLongs(1));
            eventually("the kernel starts", () -> !StandIn.calls("cuLaunchKernel").isEmpty());
            Thread.sleep(MOMENT.toMillis());
            assertFalse(managed.await(MOMENT));

            StandIn.clear("hold");
            assertEquals(1, managed.asByteBuffer().get());
            resultOf(fill);
          }
          assertEquals(List.of(), StandIn.calls("cuStreamWriteValue32_v2"));
        });
  }

  @Test
  void builtInKernelsAreLoadedAtOpenAndBeforeAnyOther() throws IOException {
    StandIn.run(
        folder,
        () -> {
          try (Device device = Device.open(0)) {
            eventually("all load", () -> StandIn.calls("cuModuleGetFunction").size() == 4);
            device.allocatePitched(100, 10).fill((byte) 1);
            assertEquals(1, StandIn.calls("cuModuleLoadDataEx").size());
          }
          try (Device device = Device.open(1)) {
            device.load(".version 7.0 .entry own() {}".getBytes(US_ASCII)).kernel("own");
            assertEquals(
                List.of("fill transpose moves convert ".repeat(2).concat("own").split(" ")),
                StandIn.calls("cuModuleGetFunction").stream().map(StandIn.Call::details).toList());
          }
        });
  }

  @Test
  void pinnedMemoryComesFromTheDriverOnceRegistrationIsRefused() throws IOException {
    StandIn.run(
        folder,
        () -> {
          try (Device device = Device.open(0)) {
            PinnedBuffer registered = device.allocatePinned(KIB);
            StandIn.set("cuMemHostRegister_v2", 801);
            device.allocatePinned(40 * MIB).close();
            registered.close();
            assertAllReturned(device);
          }
          try (Device device = Device.open(1);
              DeviceBuffer buffer = device.allocate(8 * MIB)) {
            buffer.copyFrom(filled(8 * MIB, 5));
            assertFilled(5, buffer);
            device.allocateMapped(KIB).close();
          }
          assertFalse(StandIn.calls("cuMemFreeHost").isEmpty());
          assertEquals(
              List.of("cuMemHostRegister_v2", "cuMemHostRegister_v2"),
              StandIn.calls().stream()
                  .filter(call -> call.function().startsWith("cuMem") && call.result() != 0)
                  .map(StandIn.Call::function)
                  .toList(),
              "Each GPU asks once, and each block goes back the way that it came");
        });
  }

  @Test
  void thePageCacheCountsAsFreeOnAnIntegratedGpuOnly() throws IOException {
    StandIn.run(
        folder,
        () -> {
          StandIn.set("free-bytes", MIB);
          try (Device discrete = Device.open(0)) {
            assertRefused(CudaOutOfMemoryException.class, () -> discrete.allocateManaged(8 * MIB));
          }
          StandIn.set(StandIn.INTEGRATED, 1);
          try (Device integrated = Device.open(1)) {
            integrated.allocateManaged(8 * MIB).close();
            assertTrue(integrated.info().freeMemory() <= integrated.info().totalMemory());
          }
        });
  }

  @Test
  void someErrorsLoseTheGpuOnlyIfWaitsKeepFailing() throws IOException {
    StandIn.run(
        folder,
        () -> {
          Map<Integer, String> names =
              Map.of(
                  214, "ECC_UNCORRECTABLE",
                  900, "STREAM_CAPTURE_UNSUPPORTED",
                  911, "EXTERNAL_DEVICE",
                  912, "INVALID_CLUSTER_SIZE");
          try (Device device = Device.open()) {
            for (Map.Entry<Integer, String> error : names.entrySet()) {
              StandIn.set("cuMemAlloc_v2", error.getKey());
              assertRefused(CudaException.class, () -> device.allocate(64 * MIB), error.getValue());
              StandIn.clear("cuMemAlloc_v2");
              assertWorks(device);
            }
            DeviceBuffer buffer = device.allocate(KIB);
            for (String call :
                List.of("cuStreamQuery", "cuEventQuery", "cuStreamWriteValue32_v2")) {
              StandIn.set(call, 911);
            }
            assertRefused(CudaFatalException.class, () -> buffer.fill((byte) 1), "911");
          }
        });
  }
}
