package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.PATIENCE;
import static dev.cubuf.testing.Checks.assertWorks;
import static dev.cubuf.testing.Checks.collectUntil;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.Budget;
import dev.cubuf.BufferWriter;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ElementType;
import dev.cubuf.Grid;
import dev.cubuf.JavaArrays;
import dev.cubuf.Kernel;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.Pipeline;
import dev.cubuf.ReadOnly;
import dev.cubuf.Selection;
import dev.cubuf.soak.MixKernel;
import dev.cubuf.testing.Isolated;
import java.io.ByteArrayInputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Runs out of Java heap at each point of each public call in turn, and then checks the books. */
class FullHeapTest {
  private static final int SIZE = 300 * KIB;
  private static final int MOST_SLACK = 64 * KIB;
  private static final String[] FLAGS = {
    "-Xmx16m",
    "-Xmn4m",
    "-XX:+UseSerialGC",
    "-XX:-UseTLAB",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UseGCOverheadLimit"
  };

  private static volatile Object[] ballast;

  @SuppressWarnings("UnusedVariable") // It only takes room.
  private static volatile Object slack;

  private static volatile Object made;

  private interface Call {
    Object run() throws Exception;
  }

  /** A full collection takes milliseconds, so the usual run tries fewer points. */
  @Test
  void everyCallKeepsTheBooks() {
    Isolated.run(() -> sweep(400), FLAGS);
  }

  @Test
  @Tag("large")
  @Timeout(value = 20, unit = TimeUnit.MINUTES)
  void everyCallKeepsTheBooksAtEveryPoint() {
    Isolated.prepare(() -> sweep(24))
        .flags(FLAGS)
        .timeout(Duration.ofMinutes(20))
        .run()
        .assertSuccess();
  }

  /** What follows an allocation takes so little heap that only the smallest steps find it. */
  @Test
  void aBudgetKeepsItsBooks() {
    Isolated.run(FullHeapTest::sweepBudget, FLAGS);
  }

  private static void sweepBudget() throws Exception {
    try (Device device = Device.builder().host().strict().open()) {
      Budget budget = device.budget("tenant", SIZE);
      List<Call> calls =
          List.of(
              () -> device.tryAllocate(KIB).orElseThrow(),
              () -> budget.tryAllocate(KIB).orElseThrow(),
              () -> budget.allocatePitched(8, 8));
      for (Call call : calls) {
        finish(device, call.run());
        for (int slackBytes = 0; !succeeds(call, slackBytes); slackBytes += 16) {
          assertEquals(0, device.stats().bytesInUse(), "slack " + slackBytes);
        }
        finish(device, made);
        made = null;
      }
      DeviceBuffer kept = budget.allocate(KIB);
      Runnable close = budget::close;
      assertTrue(succeeds(() -> run(close), 0));
      assertEquals(0, device.stats().bytesInUse());
      assertThrows(IllegalStateException.class, kept::toByteArray);
    }
  }

  /** A hash set grows at its 13th entry, and has taken that entry even if it then runs out. */
  @Test
  void aBudgetThatCouldNotBeMadeLetsItsDeviceClose() {
    Isolated.run(
        () -> {
          try (Device device = Device.host()) {
            Call call = () -> device.budget("tenant", KIB);
            for (int i = 0; i < 12; i++) {
              call.run();
            }
            for (int slackBytes = 0; !succeeds(call, slackBytes); slackBytes += 64) {
              assertTrue(slackBytes < MOST_SLACK, "It never succeeds");
            }
          }
        },
        FLAGS);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Each is joined in `finish`.
  private static void sweep(int step) throws Exception {
    Path folder = Files.createTempDirectory("cubuf");
    Path file = folder.resolve("data");
    Device device = MixKernel.withStandIn(Device.builder()).host().copyThreads(2).strict().open();
    MixKernel mix = new MixKernel(device);
    Kernel mixKernel = device.compile("").kernel("mix");
    CudaStream stream = device.stream();
    DeviceBuffer buffer = device.allocate(SIZE);
    PinnedBuffer pinned = device.allocatePinned(SIZE);
    byte[] array = new byte[SIZE];
    byte[][] halves = new byte[2][SIZE / 2];
    ByteBuffer direct = ByteBuffer.allocateDirect(SIZE);
    Map<String, Call> calls = new LinkedHashMap<>();
    calls.put("allocate", () -> device.allocate(KIB));
    calls.put("allocatePinned", () -> device.allocatePinned(KIB));
    calls.put("allocateManaged", () -> device.allocateManaged(KIB));
    calls.put("allocatePitched", () -> device.allocatePitched(8, 8));
    calls.put("allocateShareable", () -> device.allocateShareable(KIB));
    calls.put("register", () -> device.register(direct));
    calls.put("newStream", device::newStream);
    calls.put("compile", () -> device.compile("").kernel("mix"));
    calls.put("stats", device::stats);
    calls.put("view", pinned::asByteBuffer);
    calls.put("copyFrom", () -> run(() -> buffer.copyFrom(array)));
    calls.put("small copyTo", () -> run(() -> buffer.slice(0, 8).copyTo(array, 0, 8)));
    calls.put("copyTo(direct)", () -> run(() -> buffer.copyTo(direct.clear())));
    calls.put("copyTo(buffer)", () -> run(() -> buffer.copyTo(pinned)));
    calls.put(
        "copyTo(file)",
        () -> {
          buffer.copyTo(file, 0);
          return null;
        });
    calls.put("copyTo(arrays)", () -> run(() -> buffer.copyTo(JavaArrays.of(halves))));
    calls.put(
        "copyFrom(stream)",
        () -> {
          buffer.slice(0, KIB).copyFrom(new ByteArrayInputStream(array));
          return null;
        });
    calls.put(
        "saveTo",
        () -> {
          buffer.saveTo(file);
          return null;
        });
    calls.put("copyAsync(whole file)", () -> stream.copyAsync(file, buffer));
    calls.put(
        "selections",
        () ->
            run(
                () ->
                    buffer
                        .select(8, new int[] {4, 2, 0})
                        .copyFrom(Selection.of(List.of(pinned.slice(0, 24))))));
    calls.put("storedAs", () -> stream.copyAsync(array, buffer.storedAs(ElementType.UINT8)));
    calls.put("fill", () -> run(() -> pinned.fill((byte) 1)));
    calls.put("copyAsync", () -> stream.copyAsync(array, buffer));
    calls.put("copyAsync(view)", () -> stream.copyAsync(buffer, pinned.asByteBuffer()));
    calls.put("enqueue", () -> run(() -> stream.enqueue(() -> {}, buffer)));
    calls.put(
        "launch", () -> run(() -> mix.launch(stream, buffer.slice(0, 8), buffer.slice(8, 8))));
    calls.put("upload", () -> device.upload(array));
    calls.put(
        "Kernel.run",
        () -> run(() -> mixKernel.run(Grid.covering(8), new byte[8], ReadOnly.of(array), 8)));
    calls.put("runForeign", () -> run(() -> stream.runForeign(handle -> {}, buffer)));
    calls.put("recordTimed", stream::recordTimed);
    calls.put("whenDone", stream::whenDone);
    calls.put("synchronize", () -> run(device::synchronize));
    calls.put("Pipeline", () -> run(() -> Pipeline.of(device, chunk -> {}).run(array, array)));
    calls.put(
        "writer",
        () -> {
          BufferWriter writer = buffer.slice(0, 8).writer();
          try {
            writer.append(array, 0, 8);
          } finally {
            writer.close();
          }
          return null;
        });
    calls.put("open", Device::host);
    for (Map.Entry<String, Call> call : calls.entrySet()) {
      finish(device, call.getValue().run());
      // Another thread may let go of some heap just in time for a call with no slack.
      for (int tries = 0; succeeds(call.getValue(), 0); tries++) {
        assertTrue(tries < 5, call.getKey() + " never ran out");
        finish(device, made);
        made = null;
      }
      finish(device, null);
      int refusals = 1;
      for (; !succeeds(call.getValue(), refusals * step); refusals++) {
        assertTrue(refusals * step < MOST_SLACK, call.getKey() + " never succeeds");
        finish(device, null);
      }
      finish(device, made);
      made = null;
      System.out.println(call.getKey() + " ran out at " + refusals + " points");

      assertEquals(2L * SIZE, device.stats().bytesInUse(), call.getKey());
      assertWorks(device);
    }
    // A leaked hold would keep these, and a leaked buffer make the strict close throw.
    buffer.close();
    pinned.close();
    direct.clear();
    // Linking a method reference on a full heap can end in an InternalError.
    Runnable close = device::close;
    for (int slackBytes = 0; !succeeds(() -> run(close), slackBytes); slackBytes += step) {
      assertTrue(slackBytes < MOST_SLACK, "close never succeeds");
    }
    collectUntil(
        "all goes",
        () -> device.stats().bytesReserved() == 0 && device.hostControls().liveObjects() == 0);
    collectUntil(
        "the threads end",
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(it -> it.getName().startsWith("cubuf-")));
    Files.delete(file);
    // This throws if a save has left its temporary file.
    Files.delete(folder);
  }

  private static Object run(Runnable call) {
    call.run();
    return null;
  }

  /** Closes what was made, and waits for what was queued, which may itself have run out. */
  private static void finish(Device device, Object result) throws Exception {
    try {
      if (result instanceof AutoCloseable closeable) {
        closeable.close();
      } else if (result instanceof CompletableFuture<?> future) {
        future.join();
      }
    } catch (CompletionException e) {
      assertInstanceOf(OutOfMemoryError.class, e.getCause());
    }
    try {
      assertTrue(device.synchronize(PATIENCE));
    } catch (OutOfMemoryError e) {
      assertTrue(device.synchronize(PATIENCE));
    }
  }

  /**
   * Work that has begun waits for heap rather than get lost, so a call that stalls is given some.
   */
  private static boolean succeeds(Call call, int slackBytes) throws Exception {
    List<Throwable> thrown = new ArrayList<>(1);
    CompletableFuture<Void> over = new CompletableFuture<>();
    Thread rescuer =
        new Thread(
            () -> {
              for (int waited = 0; !over.isDone(); waited += ballast == null ? 0 : 1) {
                LockSupport.parkNanos(1_000_000);
                if (waited > 300) {
                  ballast = null;
                }
              }
            });
    slack = new byte[slackBytes];
    fillTheHeap(rescuer);
    slack = null;
    try {
      made = call.run();
    } catch (OutOfMemoryError e) {
      thrown.add(e);
    } finally {
      ballast = null;
      over.complete(null);
    }
    return thrown.isEmpty();
  }

  private static void fillTheHeap(Thread rescuer) {
    Object[] chain = null;
    rescuer.start();
    for (int length = 1 << 15; length > 0; ) {
      try {
        Object[] more = new Object[length];
        more[0] = chain;
        chain = more;
      } catch (OutOfMemoryError e) {
        length /= 32;
      }
    }
    ballast = chain;
  }
}
