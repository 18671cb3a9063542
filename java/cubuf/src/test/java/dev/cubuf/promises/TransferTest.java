package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.MIB;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaException;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.HostFlag;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.Pipeline;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Checks;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("jdk")
class TransferTest {
  private static void assertRoundTrip(Device device, int size) {
    byte[] sent = RandomData.bytes(size, size);
    byte[] back = new byte[size];
    try (DeviceBuffer buffer = device.allocate(size)) {
      buffer.copyFrom(sent);
      buffer.copyTo(back);
    }
    assertArrayEquals(sent, back);
  }

  @OnEachDevice
  void blockedProgressCallbacksHoldUpNoOtherCopy(Device device, @TempDir Path folder)
      throws IOException, InterruptedException {
    int blocked = 14;
    Path file = folder.resolve("zeros");
    try (RandomAccessFile sparse = new RandomAccessFile(file.toFile(), "rw")) {
      sparse.setLength(48 * MIB);
    }
    Semaphore inside = new Semaphore(0);
    CompletableFuture<Void> release = new CompletableFuture<>();
    List<CompletableFuture<Void>> copies = new ArrayList<>();
    try {
      for (int i = 0; i < blocked; i++) {
        try (CudaStream stream = device.newStream();
            DeviceBuffer target = device.allocate(48 * MIB)) {
          copies.add(
              stream.copyAsync(
                  file,
                  0,
                  target,
                  bytes -> {
                    inside.release();
                    release.join();
                  }));
        }
        assertTrue(inside.tryAcquire(60, TimeUnit.SECONDS));
      }
      assertRoundTrip(device, 1000);
      assertRoundTrip(device, 20 * MIB);
      assertTrue(device.stats().stagingBytes() <= 128 * MIB);
    } finally {
      release.complete(null);
    }
    copies.forEach(CompletableFuture::join);
  }

  /** With so many threads, uploads of 128 MiB take turns, and one over 256 MiB needs two. */
  @OnEachDevice
  void longUploadsThatMeetKeepTheirOwnBytes(Backend backend) {
    byte[] source = RandomData.bytes(1, 270 * MIB);
    int[] sizes = {269 * MIB + 1, 128 * MIB, 131 * MIB + 5, 20 * MIB};
    try (Device device = backend.builder().copyThreads(12).open()) {
      List<DeviceBuffer> targets = IntStream.of(sizes).mapToObj(device::allocate).toList();
      List<CompletableFuture<Void>> copies = new ArrayList<>();
      for (int i = 0; i < sizes.length; i++) {
        ByteBuffer part = ByteBuffer.wrap(source, i, sizes[i]);
        copies.add(device.newStream().copyAsync(part, targets.get(i)));
      }
      copies.forEach(Checks::resultOf);
      for (int i = 0; i < sizes.length; i++) {
        ByteBuffer arrived = ByteBuffer.wrap(Checks.contents(targets.get(i)));
        assertEquals(-1, arrived.mismatch(ByteBuffer.wrap(source, i, sizes[i])));
      }
    }
  }

  @Test
  void copiesTakeNoDirectMemoryAndStagingGoesWithTheDevice() {
    Isolated.run(
        () -> {
          BufferPoolMXBean direct =
              ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                  .filter(pool -> pool.getName().equals("direct"))
                  .findFirst()
                  .orElseThrow();
          Device device = Device.builder().host().copyThreads(4).open();
          long before = direct.getTotalCapacity();
          assertRoundTrip(device, 9 * MIB);
          try (PinnedBuffer combined = device.allocatePinned(MIB, HostFlag.WRITE_COMBINED)) {
            combined.copyTo(new byte[MIB]);
          }
          assertEquals(before, direct.getTotalCapacity());
          assertTrue(device.stats().stagingBytes() > 0);
          device.close();
          Checks.eventually(
              "the staging memory is freed", () -> device.stats().stagingBytes() == 0);
        });
  }

  @Test
  void aQueuedCopyOfAViewAndAPipelineStageNothing() {
    Isolated.run(
        () -> {
          try (Device device = Device.host();
              PinnedBuffer input = device.allocatePinned(5 * MIB);
              PinnedBuffer output = device.allocatePinned(5 * MIB);
              DeviceBuffer buffer = device.allocate(5 * MIB)) {
            ByteBuffer bytes = ByteBuffer.wrap(RandomData.bytes(1, 5 * MIB));
            input.asByteBuffer().put(bytes.duplicate());
            device.stream().copyAsync(input.asByteBuffer(), buffer).join();
            device.stream().copyAsync(buffer, output.asByteBuffer()).join();
            assertEquals(bytes, output.asByteBuffer());
            output.fill((byte) 0);
            Pipeline.of(device, chunk -> chunk.stream().copy(chunk.input(), chunk.output()))
                .run(input.asByteBuffer(), output.asByteBuffer());
            assertEquals(bytes, output.asByteBuffer());
            assertEquals(0, device.stats().stagingBytes());
          }
        });
  }

  @OnEachDevice(Backend.HOST)
  void aQueuedCopyOfAViewThatFailsLaterFailsItsOwnFuture(Device device) {
    try (PinnedBuffer pinned = device.allocatePinned(64);
        DeviceBuffer buffer = device.allocate(64)) {
      ByteBuffer view = pinned.asByteBuffer();
      CompletableFuture<Void> queued = new CompletableFuture<>();
      device.stream()
          .enqueue(
              () -> {
                queued.join();
                device.hostControls().failCall(0, 1);
              });
      CompletableFuture<Void> failing = device.stream().copyAsync(view.duplicate(), buffer);
      CompletableFuture<Void> next = device.stream().copyAsync(view.duplicate(), buffer);
      queued.complete(null);
      assertThrows(CudaException.class, device.stream()::synchronize);
      assertInstanceOf(
          CudaException.class, assertThrows(CompletionException.class, failing::join).getCause());
      next.join();
    }
  }

  @OnEachDevice(Backend.HOST)
  void buffersOfDifferentKindsHaveAPublicCommonType(Device device) {
    List.of(device.allocate(8), device.allocatePinned(8)).forEach(buffer -> buffer.close());
    Stream.of(device.allocateManaged(8), device.allocateMapped(8))
        .forEach(buffer -> buffer.close());
    assertEquals(0, device.stats().bytesInUse());
  }
}
