package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.contents;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cubuf.CudaBuffer;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import java.time.Duration;
import java.util.Arrays;
import org.junit.jupiter.api.Tag;

/** Buffers past the range of an int. On the host device this takes 10 GiB of memory. */
@Tag("large")
class LargeRoundTripTest {
  private static final long SIZE = 5L << 30;
  private static final int MARKER = 64;
  private static final long[] EDGES = {MARKER, 1L << 31, 1L << 32, SIZE - MARKER};

  @OnEachDevice
  void fiveGibibytesGoUpAndComeBack(Backend backend) {
    Isolated.prepare(() -> roundTrip(backend)).timeout(Duration.ofMinutes(5)).run().assertSuccess();
  }

  private static void roundTrip(Backend backend) {
    try (Device device = backend.builder().pinnedLimit(SIZE).open();
        PinnedBuffer pinned = device.allocatePinned(SIZE);
        DeviceBuffer onDevice = device.allocate(SIZE)) {
      assertThrows(UnsupportedOperationException.class, pinned::asByteBuffer);
      assertThrows(
          UnsupportedOperationException.class, pinned.slice(0, (1L << 32) + 16)::asByteBuffer);
      pinned.fill((byte) 1);
      for (long edge : EDGES) {
        pinned.slice(edge - MARKER, 2 * MARKER).asByteBuffer().put(markers(edge));
      }

      onDevice.copyFrom(pinned);
      assertMarkers(onDevice);
      pinned.fill((byte) 2);
      assertFilled(2, pinned.slice((1L << 32) - MARKER, 2 * MARKER));
      device.stream().copy(onDevice, pinned);
      assertMarkers(pinned);
    }
  }

  private static byte[] markers(long edge) {
    return RandomData.bytes(edge, 2 * MARKER);
  }

  private static void assertMarkers(CudaBuffer buffer) {
    for (long edge : EDGES) {
      assertArrayEquals(markers(edge), contents(buffer.slice(edge - MARKER, MARKER * 2)));
      assertArrayEquals(
          Arrays.copyOfRange(markers(edge), MARKER, 2 * MARKER),
          contents(buffer.slice(edge, MARKER)));
    }
    for (long at = MIB; at < SIZE; at += 64 * MIB) {
      assertFilled(1, buffer.slice(at, KIB));
    }
  }
}
