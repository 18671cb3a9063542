package dev.cubuf;

import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.filled;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cubuf.internal.copy.ArraySequence;
import dev.cubuf.internal.copy.ArraysSide;
import dev.cubuf.internal.copy.Direction;
import dev.cubuf.internal.copy.HostSide;
import dev.cubuf.internal.copy.ShortCopy;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.WorkQueue;
import dev.cubuf.testing.OnEachDevice;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/**
 * The wait of {@link Kernel#run}, with what other threads do placed between the launch and the
 * wait.
 */
class RunAloneTest {
  @OnEachDevice
  void throwsAFailureThatAReaderHasHadFirst(Device device) {
    ArithmeticException planted = new ArithmeticException("planted");
    try (PinnedBuffer output = device.allocatePinned(8)) {
      Consumer<WorkQueue> work =
          queue -> {
            new CudaStream(queue, false).enqueue(throwing(planted), output);
            assertThrows(ArithmeticException.class, output::await);
            floodTheLog(device);
          };
      assertSame(
          planted,
          assertThrows(
              ArithmeticException.class,
              () -> device.open.streams.runAlone(device.open::newStream, work)));
    }
  }

  @Test
  void skippedDownloadStaysOutOfTheArrayIfACloseTakesTheFailure() {
    Device device = Device.builder().host().open();
    assertRefused(
        IllegalStateException.class,
        () ->
            failAndDownload(
                device, output -> assertThrows(ArithmeticException.class, device::close)),
        "closed");
  }

  @Test
  void skippedDownloadStaysOutOfTheArrayIfAReaderHasHadTheFailure() {
    try (Device device = Device.builder().host().open()) {
      Consumer<DeviceBuffer> readAndFloodTheLog =
          output -> {
            assertThrows(ArithmeticException.class, output::toByteArray);
            floodTheLog(device);
          };
      assertRefused(
          ArithmeticException.class, () -> failAndDownload(device, readAndFloodTheLog), "planted");
    }
  }

  private static void floodTheLog(Device device) {
    for (int i = 0; i < 300; i++) {
      device.stream().enqueue(failing("another"));
    }
    assertThrows(ArithmeticException.class, device.stream()::synchronize);
  }

  private static Runnable failing(String message) {
    return throwing(new ArithmeticException(message));
  }

  private static Runnable throwing(ArithmeticException failure) {
    return () -> {
      throw failure;
    };
  }

  /** The steps of a run whose kernel fails, with a slot that still holds an earlier download. */
  private static void failAndDownload(Device device, Consumer<DeviceBuffer> beforeTheWait) {
    DeviceBuffer output = device.upload(filled(8, 7));
    assertArrayEquals(filled(8, 7), output.toByteArray());
    byte[] array = new byte[8];
    HostSide side = ArraysSide.of(ArraySequence.of(array), false, Direction.DOWNLOAD);
    long[] download = {Native.NONE};
    try {
      device.open.streams.runAlone(
          device.open::newStream,
          queue -> {
            new CudaStream(queue, false).enqueue(failing("planted"), output);
            download[0] = ShortCopy.queue(queue, side, Direction.DOWNLOAD, Facades.region(output));
            new Waiter(Waiter.FOREVER).awaitFence(queue.handle, queue.tail());
            beforeTheWait.accept(output);
          });
      ShortCopy.drain(download[0], side);
    } finally {
      Native.releaseShort(download[0]);
      assertArrayEquals(new byte[8], array);
    }
  }
}
