package dev.cubuf.foreign;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.HostBuffer;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.junit.DeviceTest;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;

class CudaSegmentsTest {
  private static final int SIZE = 4096;
  private static final long OVER_2_GIB = (2L << 30) + 4096;

  /** Divides no power of two, so a piece in the wrong place shows. */
  private static final long MARK_EVERY = 8 * 1021;

  private final Random random = new Random(1);

  @DeviceTest
  void aViewWaitsForQueuedWorkAndClosesWithItsBuffer(Device device) {
    for (HostBuffer buffer :
        List.of(
            device.allocatePinned(SIZE),
            device.allocateMapped(SIZE),
            device.allocateManaged(SIZE))) {
      device.stream().fillInts(buffer, 42);
      MemorySegment view = CudaSegments.view(buffer);
      assertEquals(SIZE, view.byteSize());
      assertEquals(42, view.get(JAVA_INT, SIZE - Integer.BYTES));
      buffer.close();
      assertThrows(IllegalStateException.class, () -> view.get(JAVA_INT, 0));
    }
  }

  @DeviceTest
  void everyKindOfSegmentIsCopiedByteForByte(Device device, @TempDir Path folder)
      throws IOException {
    try (Arena arena = Arena.ofConfined();
        PinnedBuffer pinned = device.allocatePinned(SIZE);
        FileChannel file =
            FileChannel.open(
                folder.resolve("mapped"),
                StandardOpenOption.CREATE_NEW,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
      for (MemorySegment segment :
          List.of(
              arena.allocate(SIZE),
              file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE, arena),
              CudaSegments.view(pinned),
              MemorySegment.ofArray(new byte[SIZE]),
              MemorySegment.ofArray(new short[SIZE / 2]),
              MemorySegment.ofArray(new char[SIZE / 2]),
              MemorySegment.ofArray(new int[SIZE / 4]),
              MemorySegment.ofArray(new float[SIZE / 4]),
              MemorySegment.ofArray(new long[SIZE / 8]),
              MemorySegment.ofArray(new double[SIZE / 8]))) {
        for (int[] range : new int[][] {{0, SIZE}, {24, 800}, {3, 800}, {24, 801}, {SIZE, 0}}) {
          checkBothWays(device, segment, range[0], range[1]);
        }
      }
    }
  }

  @DeviceTest
  void aLargeSegmentThatSplitsElementsIsCopied(Device device) {
    checkBothWays(device, MemorySegment.ofArray(new long[5 << 20]), 1, (33 << 20) + 2);
  }

  private void checkBothWays(Device device, MemorySegment whole, int offset, int length) {
    String what = whole + " at " + offset + ", " + length + " bytes";
    MemorySegment part = whole.asSlice(offset, length);
    try (DeviceBuffer buffer = device.allocate(length)) {
      byte[] bytes = new byte[length];
      for (MemorySegment source : List.of(part, part.asReadOnly())) {
        whole.copyFrom(MemorySegment.ofArray(noise((int) whole.byteSize())));
        CudaSegments.copy(source, buffer);
        buffer.copyTo(bytes);
        assertArrayEquals(part.toArray(JAVA_BYTE), bytes, what);
      }

      byte[] expected = whole.toArray(JAVA_BYTE);
      bytes = noise(length);
      System.arraycopy(bytes, 0, expected, offset, length);
      buffer.copyFrom(bytes);
      CudaSegments.copy(buffer, part);
      assertArrayEquals(expected, whole.toArray(JAVA_BYTE), what);
    }
  }

  private byte[] noise(int length) {
    byte[] bytes = new byte[length];
    random.nextBytes(bytes);
    return bytes;
  }

  @DeviceTest
  @Tag("large")
  void segmentsOver2GibAreViewedAndCopied(Device device) {
    try (PinnedBuffer pinned = device.allocatePinned(OVER_2_GIB);
        Arena arena = Arena.ofConfined()) {
      MemorySegment view = CudaSegments.view(pinned);
      MemorySegment heap = MemorySegment.ofArray(new long[(int) (OVER_2_GIB / Long.BYTES)]);
      long seed = 0;
      for (MemorySegment segment : List.of(arena.allocate(OVER_2_GIB, Long.BYTES), heap)) {
        mark(segment, ++seed);
        CudaSegments.copy(segment, pinned);
        assertEquals(-1, segment.mismatch(view));

        mark(view, ++seed);
        CudaSegments.copy(pinned, segment);
        assertEquals(seed, segment.get(JAVA_LONG, 0));
        assertEquals(-1, segment.mismatch(view));
      }
    }
  }

  private static void mark(MemorySegment segment, long seed) {
    for (long at = 0; at < segment.byteSize(); at += MARK_EVERY) {
      segment.set(JAVA_LONG, at, at + seed);
    }
    segment.set(JAVA_LONG, segment.byteSize() - Long.BYTES, seed);
  }

  @DeviceTest
  void aRefusedCopyChangesNothing(Device device) {
    try (PinnedBuffer buffer = device.allocatePinned(16);
        Arena arena = Arena.ofConfined()) {
      byte[] before = noise(16);
      buffer.copyFrom(before);
      MemorySegment view = CudaSegments.view(buffer);
      MemorySegment confined = arena.allocate(16);
      MemorySegment closed;
      try (Arena gone = Arena.ofShared()) {
        closed = gone.allocate(16);
      }

      Class<IllegalArgumentException> refused = IllegalArgumentException.class;
      assertThrows(refused, () -> CudaSegments.copy(confined.asSlice(1), buffer));
      assertThrows(refused, () -> CudaSegments.copy(buffer.slice(0, 15), confined));
      assertThrows(refused, () -> CudaSegments.copy(buffer, confined.asReadOnly()));
      assertThrows(refused, () -> CudaSegments.copy(view.asSlice(0, 9), buffer.slice(7, 9)));
      assertThrows(IllegalStateException.class, () -> CudaSegments.copy(closed, buffer));
      CompletableFuture<Void> elsewhere =
          CompletableFuture.runAsync(
              () -> CudaSegments.copy(confined, buffer), task -> new Thread(task).start());
      Throwable failure = assertThrows(CompletionException.class, elsewhere::join);
      assertInstanceOf(WrongThreadException.class, failure.getCause());

      assertArrayEquals(before, view.toArray(JAVA_BYTE));
      assertArrayEquals(new byte[16], confined.toArray(JAVA_BYTE));
    }
  }

  @DeviceTest
  void evenAnEmptyCopyRefusesAClosedBuffer(Device device) {
    DeviceBuffer buffer = device.allocate(0);
    buffer.close();
    assertThrows(IllegalStateException.class, () -> CudaSegments.copy(MemorySegment.NULL, buffer));
  }
}
