package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.testing.Isolated;
import org.junit.jupiter.api.Test;

class CopyThreadsTest {
  @Test
  void anOccasionalSmallCopyStartsNone() {
    Isolated.run(
        () -> {
          try (Device device = Device.builder().host().copyThreads(8).open();
              DeviceBuffer buffer = device.allocate(2 * MIB)) {
            byte[] small = new byte[512 * KIB];
            for (int turn = 0; turn < 5; turn++) {
              Thread.sleep(5);
              buffer.slice(0, small.length).copyFrom(small);
              Thread.sleep(5);
              buffer.slice(0, small.length).copyTo(small);
            }
            assertFalse(anyCopyThread());
            buffer.copyTo(new byte[2 * MIB]);
            assertTrue(anyCopyThread());
          }
        });
  }

  private static boolean anyCopyThread() {
    return Thread.getAllStackTraces().keySet().stream()
        .anyMatch(thread -> thread.getName().startsWith("cubuf-copy-"));
  }
}
