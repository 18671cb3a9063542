package dev.cubuf;

import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cubuf.internal.queue.WorkQueue;
import dev.cubuf.testing.OnEachDevice;
import java.util.function.Consumer;

/** The wait of {@link Kernel#run}, with another reader placed between the launch and the wait. */
class RunAloneTest {
  @OnEachDevice
  void throwsAFailureThatAReaderHasHadFirst(Device device) {
    ArithmeticException planted = new ArithmeticException("planted");
    Runnable failing =
        () -> {
          throw planted;
        };
    try (PinnedBuffer output = device.allocatePinned(8)) {
      Consumer<WorkQueue> work =
          queue -> {
            new CudaStream(queue, false).enqueue(failing, output);
            try {
              output.await();
            } catch (ArithmeticException told) {
              return;
            }
            throw new AssertionError("The reader was not told");
          };
      assertSame(
          planted,
          assertThrows(
              ArithmeticException.class,
              () -> device.open.streams.runAlone(device.open::newStream, work)));
    }
  }
}
