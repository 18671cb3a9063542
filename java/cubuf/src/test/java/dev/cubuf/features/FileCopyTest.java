package dev.cubuf.features;

import static dev.cubuf.features.Bytes.assertBytes;
import static dev.cubuf.features.Bytes.assertHolds;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.failureOf;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.cubuf.CudaBuffer;
import dev.cubuf.CudaInterruptedException;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.Kind;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;

@Tag("jdk")
class FileCopyTest {
  private static final int OFFSET = 4099;
  private static final Path FULL_DISK = Path.of("/dev/full");

  @TempDir Path folder;

  private Path fileOf(byte[] contents) throws IOException {
    return Files.write(folder.resolve("data"), contents);
  }

  @OnEachDevice
  void rangeOfAFileToAndFromEveryKind(Device device) throws IOException {
    for (Kind kind : Kind.values()) {
      for (int size : new int[] {0, 1, 2 * MIB + 1}) {
        byte[] contents = RandomData.bytes(size, OFFSET + size + 7);
        Path file = fileOf(contents);
        try (CudaBuffer buffer = kind.allocate(device, size)) {
          buffer.copyFrom(file, OFFSET);
          assertHolds(Bytes.range(contents, OFFSET, size), device, buffer, "into " + kind);

          byte[] data = Bytes.scramble(device, buffer, -1);
          buffer.copyTo(file, OFFSET);
          assertBytes(
              Bytes.patched(contents, OFFSET, data), Files.readAllBytes(file), "from " + kind);
        }
      }
    }
  }

  @OnEachDevice
  void pitchedRowsAreTightInANewFile(Device device) throws IOException {
    try (Table table = new Table(device, 1001, 2000)) {
      Path file = folder.resolve("new");
      Table.Box from = new Table.Box(0, 0, 0, 997, 1999, 1);
      Table.Box to = new Table.Box(3, 1, 0, 997, 1999, 1);
      byte[] rows = table.modelled(from);

      table.part(from).copyTo(file, OFFSET);
      assertBytes(
          Bytes.patched(new byte[OFFSET + rows.length], OFFSET, rows),
          Files.readAllBytes(file),
          "the file");
      table.part(to).copyFrom(file, OFFSET);
      table.assertWritten(to, rows, "the file");
    }
  }

  @OnEachDevice
  void progressRisesToTheSizeOnTheCallingThread(Device device) throws IOException {
    // Progress can leap by all that is under way, which is at most 40 MiB.
    DeviceBuffer buffer = device.allocate(100 * MIB + 1);
    byte[] data = Bytes.scramble(device, buffer, 1);
    Path file = folder.resolve("new");
    Progress writing = new Progress();
    buffer.copyTo(file, 0, writing);
    writing.assertRoseTo(data.length);
    assertBytes(data, Files.readAllBytes(file), "the file");

    buffer.fill((byte) 0);
    Progress reading = new Progress();
    buffer.copyFrom(file, 0, reading);
    reading.assertRoseTo(data.length);
    assertHolds(data, device, buffer, "the buffer");

    assertRefused(
        ArithmeticException.class,
        () ->
            buffer.copyFrom(
                file,
                0,
                bytes -> {
                  throw new ArithmeticException("stop");
                }),
        "stop");
    assertNothingLeaked(device, buffer, file);
  }

  private static final class Progress implements LongConsumer {
    private final Thread caller = Thread.currentThread();
    private final List<Long> reports = new ArrayList<>();

    @Override
    public void accept(long bytes) {
      assertSame(caller, Thread.currentThread());
      reports.add(bytes);
    }

    void assertRoseTo(long size) {
      assertTrue(reports.size() > 1, reports.toString());
      assertEquals(reports.stream().sorted().distinct().toList(), reports);
      assertEquals(size, reports.get(reports.size() - 1));
    }
  }

  @OnEachDevice
  void shortOrMissingFileChangesNothing(Device device) throws IOException {
    DeviceBuffer buffer = device.allocate(1000);
    byte[] before = Bytes.scramble(device, buffer, 1);
    Path file = fileOf(new byte[1009]);

    assertRefused(EOFException.class, () -> buffer.copyFrom(file, 10), "1009", "1000");
    assertThrows(NoSuchFileException.class, () -> buffer.copyFrom(folder.resolve("absent"), 0));
    assertThrows(IOException.class, () -> buffer.copyFrom(folder, 0));
    assertThrows(IndexOutOfBoundsException.class, () -> buffer.copyFrom(file, -1));
    assertThrows(IndexOutOfBoundsException.class, () -> buffer.copyTo(file, Long.MAX_VALUE));

    assertHolds(before, device, buffer, "after the refused copies");
    assertEquals(1009, Files.size(file));
    assertNothingLeaked(device, buffer, file);
  }

  @OnEachDevice
  void fullDiskThrowsAndLeaksNothing(Device device) throws IOException {
    assumeTrue(Files.isWritable(FULL_DISK));
    for (Kind kind : Kind.ROUTES) {
      try (CudaBuffer buffer = kind.allocate(device, 3 * MIB)) {
        // More failures than there are staging slots to lose.
        for (int i = 0; i < 40; i++) {
          assertThrows(IOException.class, () -> buffer.copyTo(FULL_DISK, 0));
        }
        assertNothingLeaked(device, buffer, FULL_DISK);
      }
    }
  }

  private static void assertNothingLeaked(Device device, CudaBuffer buffer, Path file)
      throws IOException {
    assertEquals(buffer.byteSize(), device.stats().bytesInUse());
    byte[] data = RandomData.bytes(9, (int) buffer.byteSize());
    buffer.copyFrom(data);
    assertHolds(data, device, buffer, "a later copy");

    File[] descriptors = new File("/proc/self/fd").listFiles();
    for (File descriptor : descriptors == null ? new File[0] : descriptors) {
      assertNotEquals(
          file.toFile().getCanonicalPath(),
          descriptor.getCanonicalPath(),
          "The file is still open");
    }
  }

  @OnEachDevice
  void queuedCopiesOpenTheFileInTheirTurn(Device device) throws IOException {
    DeviceBuffer source = device.allocate(MIB + 1);
    DeviceBuffer target = device.allocate(MIB + 1);
    byte[] data = Bytes.scramble(device, source, 1);
    Path file = folder.resolve("new");
    AtomicLong moved = new AtomicLong();
    try (Gate gate = Gate.hold(device.stream())) {
      CompletableFuture<Void> both =
          CompletableFuture.allOf(
              device.stream().copyAsync(source, file, OFFSET, bytes -> {}),
              device.stream().copyAsync(file, OFFSET, target, moved::set));
      assertFalse(Files.exists(file) || both.isDone());
      gate.release();
      resultOf(both);
    }
    assertEquals(data.length, moved.get());
    assertEquals(OFFSET + data.length, Files.size(file));
    assertHolds(data, device, target, "through the file");
  }

  @OnEachDevice
  void queuedCopyFailsItsFuture(Device device) throws IOException {
    Path file = fileOf(new byte[10]);
    assertInstanceOf(
        EOFException.class,
        failureOf(device.stream().copyAsync(file, 0, device.allocate(11), bytes -> {})));
    assertDoesNotThrow(() -> device.synchronize(), "The future has thrown it");
  }

  @OnEachDevice
  void anInterruptEndsACopyThatIsUnderWay(Device device) throws IOException {
    Path file = fileOf(new byte[10]);
    DeviceBuffer source = device.allocate(128 << 20);
    try {
      assertThrows(
          CudaInterruptedException.class,
          () -> source.copyTo(file, 0, bytes -> Thread.currentThread().interrupt()));
    } finally {
      assertTrue(Thread.interrupted());
    }
  }
}
