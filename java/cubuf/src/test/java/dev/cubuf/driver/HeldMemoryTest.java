package dev.cubuf.driver;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.MOMENT;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.eventually;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaInterruptedException;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.PinnedBuffer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Closed memory is free once the program knows that its work is done. */
@Tag("stand-in")
class HeldMemoryTest {
  @TempDir Path folder;

  @Test
  void aSlowSmallDownloadHoldsNoMemoryOnceItHasReturned() throws IOException {
    StandIn.run(
        folder,
        () -> {
          try (Device device = Device.builder().deviceLimit(2 * MIB).open()) {
            DeviceBuffer all = device.allocate(2 * MIB);
            all.fill((byte) 7);
            StandIn.set("hold", "");
            StandIn.set("slow-download", "");
            CompletableFuture<Boolean> isFree =
                CompletableFuture.supplyAsync(
                    () -> {
                      assertFilled(7, all.slice(0, KIB));
                      all.close();
                      return device.tryAllocate(2 * MIB).isPresent();
                    });
            eventually("it begins", () -> Files.notExists(StandIn.file("slow-download")));
            Thread.sleep(10 * MOMENT.toMillis());
            StandIn.clear("hold");
            assertTrue(resultOf(isFree));
          }
        });
  }

  @Test
  void aSlowSmallDownloadCanBeInterrupted() throws IOException {
    StandIn.run(
        folder,
        () -> {
          try (Device device = Device.open()) {
            DeviceBuffer buffer = device.allocate(KIB);
            buffer.fill((byte) 7);
            StandIn.set("hold", "");
            StandIn.set("slow-download", "");
            resultOf(
                CompletableFuture.runAsync(
                    () -> {
                      Thread.currentThread().interrupt();
                      assertThrows(
                          CudaInterruptedException.class, () -> buffer.copyTo(new byte[KIB]));
                    }));
            StandIn.clear("hold");
          }
        });
  }

  @Test
  void finishedWorkOfAnotherGpuIsNotInTheWay() throws IOException {
    StandIn.run(
        folder,
        () -> {
          try (Device device = Device.builder().deviceLimit(KIB).open();
              Device peer = Device.open(1)) {
            CudaStream last = peer.newStream();
            DeviceBuffer between = peer.allocate(KIB);
            PinnedBuffer result = peer.allocatePinned(KIB);
            for (int round = 0; round < 30; round++) {
              try (DeviceBuffer buffer = device.tryAllocate(KIB).orElseThrow()) {
                buffer.fill((byte) round);
                peer.stream().copy(buffer, between);
                last.copy(between, result);
                assertFilled(round, result);
              }
            }
          }
        });
  }
}
