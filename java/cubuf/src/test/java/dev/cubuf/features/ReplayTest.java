package dev.cubuf.features;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.MOMENT;
import static dev.cubuf.testing.Checks.PATIENCE;
import static dev.cubuf.testing.Checks.assertAllReturned;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.collectThoroughly;
import static dev.cubuf.testing.Checks.collectUntil;
import static dev.cubuf.testing.Checks.contents;
import static dev.cubuf.testing.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import dev.cubuf.CudaException;
import dev.cubuf.CudaGraph;
import dev.cubuf.CudaMemory;
import dev.cubuf.CudaModule;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ElementType;
import dev.cubuf.Grid;
import dev.cubuf.GrowableBuffer;
import dev.cubuf.HostControls;
import dev.cubuf.Kernel;
import dev.cubuf.ManagedBuffer;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.PitchedBuffer;
import dev.cubuf.Selection;
import dev.cubuf.Struct;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.RandomData;
import dev.cubuf.testing.TestKernels;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Capturing work, and replaying it. */
class ReplayTest {
  private static final int ONES = 0x01010101;
  private static final int STICKY = 700;

  @OnEachDevice
  void captureRunsNothingAndEachReplayReadsTheBuffersAnew(Device device) {
    TestKernels kernels = new TestKernels(device);
    PinnedBuffer request = device.allocatePinned(KIB);
    PinnedBuffer reply = device.allocatePinned(KIB);
    DeviceBuffer values = device.allocate(KIB);
    CudaGraph graph =
        device.capture(
            stream -> {
              stream.copy(request, values);
              IntStream.range(0, 10).forEach(i -> kernels.addInts(stream, values, ONES));
              kernels.addInts(stream, values.slice(0, 0), 1);
              stream.copy(values, reply);
            });
    assertFilled(0, reply);
    for (byte value = 0; value < 3; value++) {
      request.fill(value);
      device.stream().launch(graph);
      assertFilled(value + 10, reply);
    }
    device.stream().launch(device.capture(stream -> {}));
    assertTrue(device.stream().synchronize(PATIENCE));
  }

  @OnEachDevice
  void everyShapeOfCopyGivesWhatItDoesOnAStream(Device device) {
    int size = 96 * KIB;
    int[] indices = IntStream.range(0, size / 8).map(i -> i * 7 % (size / 8)).toArray();
    PinnedBuffer input = device.allocatePinned(size);
    DeviceBuffer first = device.allocate(size);
    ManagedBuffer managed = device.allocateManaged(size);
    PinnedBuffer staged = device.allocatePinned(size);
    PitchedBuffer table = device.allocatePitched(96, KIB);
    PitchedBuffer volume = device.allocatePitched(100, 40, 33).box(2, 3, 1, 96, 32, 32);
    DeviceBuffer floats = device.allocate(4L * size);
    PinnedBuffer output = device.allocatePinned(2L * size);
    Consumer<CudaStream> work =
        stream -> {
          stream.copy(input, table);
          stream.fillShorts(table.region(2, 5, 10, 9), (short) 0x0102);
          stream.copy(table.transposed(4), first);
          stream.fillLongs(first.select(8, new int[] {9, 3, 70, 5}), 0x0102030405060708L);
          stream.copy(first.select(8, indices), managed);
          stream.copy(managed, volume);
          stream.copy(volume, staged);
          stream.fillInts(staged.slice(40, 400), 77);
          stream.copy(staged.slice(0, 999), staged.slice(2000, 999));
          stream.copy(
              staged.select(8, indices).storedAs(ElementType.UINT8),
              floats.storedAs(ElementType.FLOAT32));
          stream.copy(
              floats.storedAs(ElementType.FLOAT32),
              Selection.of(List.of(output.slice(size, size), output.slice(0, size)))
                  .storedAs(ElementType.FLOAT16));
        };
    CudaGraph graph = device.capture(work);
    for (int seed = 0; seed < 2; seed++) {
      input.copyFrom(RandomData.bytes(seed, size));
      device.stream().launch(graph);
      byte[] replayed = contents(output);
      output.fill((byte) 0);
      work.accept(device.stream());
      assertArrayEquals(contents(output), replayed);
    }
  }

  @OnEachDevice
  void freshMemoryIsZeroedBeforeTheFirstReplayOnly(Device device) {
    TestKernels kernels = new TestKernels(device);
    try (DeviceBuffer dirty = device.allocate(KIB)) {
      dirty.fill((byte) 99);
    }
    DeviceBuffer sums = device.allocate(KIB);
    DeviceBuffer copy = device.allocate(KIB);
    CudaGraph graph =
        device.capture(
            stream -> {
              stream.copy(sums, copy);
              stream.fill(sums.slice(0, 8), (byte) 0);
              kernels.addInts(stream, sums, ONES);
            });
    device.stream().launch(graph);
    assertFilled(0, copy);
    device.stream().launch(graph);
    assertFilled(1, sums.slice(0, 8));
    assertFilled(2, sums.slice(8, KIB - 8));
  }

  @OnEachDevice
  void aReplayIsOrderedOnItsOwnBytesAndOutlastsEveryClose(Device device) {
    TestKernels kernels = new TestKernels(device);
    DeviceBuffer source = device.allocate(2 * KIB);
    DeviceBuffer target = device.allocate(KIB);
    CudaStream other = device.newStream();
    source.fill((byte) 0);
    CudaGraph graph = device.capture(it -> kernels.copyBytes(it, source.slice(0, KIB), target));
    try (Gate gate = Gate.hold(other)) {
      other.fill(source.slice(0, KIB), (byte) 5);
      device.stream().launch(graph);
      source.slice(KIB, KIB).fill((byte) 6);
      device.newStream().fill(source, (byte) 7);
      assertFalse(device.stream().synchronize(MOMENT));
      graph.close();
      source.close();
      kernels.module().close();
      gate.release();
    }
    assertFilled(5, target);
  }

  @OnEachDevice
  void replaysFromManyThreadsAllCount(Device device) {
    TestKernels kernels = new TestKernels(device);
    DeviceBuffer sums = device.allocate(KIB);
    CudaGraph graph = device.capture(stream -> kernels.addInts(stream, sums, ONES));
    IntStream.range(0, 40)
        .parallel()
        .forEach(
            i -> {
              try (CudaStream stream = device.newStream()) {
                stream.launch(graph);
              }
            });
    assertFilled(40, sums);
  }

  @OnEachDevice
  void aGraphKeepsItsBuffersUntilTheyAreClosed(Device device) {
    TestKernels kernels = new TestKernels(device);
    CudaStream stream = device.stream();
    DeviceBuffer target = device.allocate(KIB);
    CudaGraph graph = device.capture(it -> it.copy(device.allocate(KIB), target));
    CudaGraph launch = device.capture(it -> kernels.addInts(it, target, 1));
    CudaGraph spin = device.capture(it -> kernels.spin(it, 0));
    collectThoroughly();
    stream.launch(graph);
    assertFilled(0, target);

    target.close();
    for (CudaGraph each : List.of(graph, launch)) {
      assertRefused(IllegalStateException.class, () -> stream.launch(each), "memory", "again");
    }
    kernels.module().close();
    assertRefused(IllegalStateException.class, () -> stream.launch(spin), "module", "closed");
    graph.close();
    graph.close();
    assertRefused(IllegalStateException.class, () -> stream.launch(graph), "graph is closed");
  }

  @OnEachDevice
  void aClosedBufferGoesBackWhileItsGraphIsOpen(Device device) {
    DeviceBuffer buffer = device.allocate(MIB);
    device.stream().launch(device.capture(stream -> stream.fill(buffer, (byte) 1)));
    buffer.close();
    assertAllReturned(device);
  }

  @OnEachDevice
  void aReplayIsSkippedOnlyForFailedBytesThatItNeeds(Device device) {
    DeviceBuffer input = device.allocate(KIB);
    DeviceBuffer output = device.allocate(KIB);
    RuntimeException planted = new ArithmeticException("planted");
    Runnable fail =
        () -> {
          throw planted;
        };
    CudaStream stream = device.stream();
    stream.enqueue(fail, input);
    stream.launch(
        device.capture(
            it -> {
              it.fill(input, (byte) 3);
              it.copy(input, output);
            }));
    assertFilled(3, output);

    stream.enqueue(fail, input);
    stream.launch(device.capture(it -> it.copy(input, output)));
    assertSame(planted, assertThrows(ArithmeticException.class, () -> contents(output)));
    assertThrows(ArithmeticException.class, stream::synchronize);
    assertFilled(3, output);
  }

  @Test
  void aStandInThatThrowsSpoilsAllThatTheGraphWrites() {
    try (Device device = Device.builder().host().hostKernel("bad", it -> it.getInt(7)).open()) {
      Kernel bad = device.compile("").kernel("bad");
      DeviceBuffer source = device.allocate(KIB);
      DeviceBuffer target = device.allocate(KIB);
      CudaGraph graph =
          device.capture(
              stream -> {
                stream.copy(source, target);
                bad.launch(stream, Grid.blocks(1));
              });
      device.stream().launch(graph);
      assertFilled(0, source);
      assertRefused(IllegalArgumentException.class, () -> contents(target), "argument 7");
    }
  }

  @OnEachDevice
  void aModulesVariableIsOrderedWithItsKernels(Backend backend) {
    Device.Builder builder =
        backend
            .builder()
            .hostVariable("level", 4)
            .hostKernel(
                "rise",
                call ->
                    call.variable("level")
                        .asIntBuffer()
                        .put(0, 1 + call.variable("level").getInt(0)));
    try (Device device = builder.open()) {
      CudaModule module =
          device.compile("__device__ int level; extern \"C\" __global__ void rise() { level++; }");
      PinnedBuffer result = device.allocatePinned(4);
      CudaGraph graph =
          device.capture(
              stream -> {
                stream.fillInts(module.variable("level"), 41);
                module.kernel("rise").launch(stream, Grid.blocks(1).withThreads(1));
                stream.copy(module.variable("level"), result);
              });
      device.stream().launch(graph);
      assertEquals(42, result.asIntBuffer().get());
    }
  }

  @OnEachDevice
  void kernelsThatShareAVariableKeepTheirOrder(Backend backend) {
    String source =
        """
        __device__ int level;
        extern "C" __global__ void slowlySet() {
          for (long long start = clock64(); clock64() - start < 20000000; ) {}
          level = 42;
        }
        extern "C" __global__ void report(int* result) { *result = level; }\
        """;
    Device.Builder builder =
        backend
            .builder()
            .hostVariable("level", 4)
            .hostKernel("slowlySet", call -> call.variable("level").putInt(0, 42))
            .hostKernel(
                "report", call -> call.buffer(0).putInt(0, call.variable("level").getInt(0)));
    try (Device device = builder.open()) {
      CudaModule module = device.compile(source);
      DeviceBuffer result = device.allocate(4);
      Grid one = Grid.blocks(1).withThreads(1);
      CudaGraph graph =
          device.capture(
              stream -> {
                module.kernel("slowlySet").launch(stream, one);
                module.kernel("report").launch(stream, one, result);
              });
      device.stream().launch(graph);
      assertArrayEquals(new int[] {42}, result.toIntArray());
    }
  }

  @OnEachDevice
  void whatCannotBeRecordedIsRefusedWithItsRemedyAndLeftOut(Device device) {
    Class<IllegalStateException> state = IllegalStateException.class;
    Class<IllegalArgumentException> argument = IllegalArgumentException.class;
    Kernel spin = new TestKernels(device).module().kernel("spin");
    Struct huge = Struct.of(Collections.nCopies(513, 0L).toArray());
    DeviceBuffer buffer = device.allocate(8);
    ManagedBuffer managed = device.allocateManaged(8);
    CudaGraph inner = device.capture(stream -> {});
    List<CudaStream> escaped = new ArrayList<>();
    try (Device other = Backend.HOST.open()) {
      CudaMemory far = other.allocate(8);
      CudaGraph graph =
          device.capture(
              it -> {
                escaped.add(it);
                it.fill(buffer, (byte) 1);
                assertRefused(state, () -> it.copyAsync(new byte[8], buffer), "PinnedBuffer");
                assertRefused(state, () -> it.copyAsync(buffer, new byte[8]), "register");
                assertRefused(state, () -> it.enqueue(() -> {}), "Java action", "two graphs");
                assertRefused(state, () -> it.runForeign(raw -> {}), "library", "two graphs");
                assertRefused(state, () -> it.launch(inner), "another graph");
                assertRefused(state, it::synchronize, "stream that launches");
                assertRefused(state, it::whenDone, "stream that launches");
                assertRefused(state, it::record, "stream that launches");
                assertRefused(state, it::driverHandle, "stream that launches");
                assertRefused(state, () -> managed.prefetchToDevice(it), "stream that launches");
                assertRefused(argument, () -> it.copy(far, buffer), "another device");
                assertRefused(argument, () -> it.copy(buffer, buffer), "overlaps");
                assertRefused(argument, () -> spin.launch(it, Grid.blocks(1), huge), "4104");
              });
      assertRefused(argument, () -> other.stream().launch(graph), "another device");
      device.stream().launch(graph);
    }
    assertFilled(1, buffer);
    assertRefused(state, () -> escaped.get(0).fill(buffer, (byte) 2), "capture has ended");
    Consumer<CudaStream> closing =
        stream -> {
          stream.fill(buffer, (byte) 2);
          buffer.close();
        };
    assertRefused(state, () -> device.capture(closing), "closed");
  }

  private enum Step {
    CAPTURE,
    REPLAY,
    REPLAY_WITH_STAND_IN
  }

  @ParameterizedTest(name = "code {0}")
  @ValueSource(ints = {2, 999, STICKY})
  void aFaultAtEachCallLeaksNothingAndIsNeverTakenForSuccess(int code) {
    List<HostControls> withViews = new ArrayList<>();
    // Past these, a step's calls are polls.
    for (int call = 0; call < 24; call++) {
      for (Step step : Step.values()) {
        Device device = Backend.HOST.open();
        HostControls controls = device.hostControls();
        try (device) {
          replayWithFault(device, step, call, code);
        } catch (CudaException e) {
          assertEquals(code, e.code(), e::toString);
        }
        if (step == Step.REPLAY_WITH_STAND_IN) {
          withViews.add(controls);
        } else {
          eventually("the driver holds nothing", () -> controls.liveObjects() == 0);
        }
      }
    }
    collectUntil(
        "the memory of the stand-ins' views goes back",
        () -> withViews.stream().allMatch(controls -> controls.liveObjects() == 0));
  }

  private static void replayWithFault(Device device, Step step, int call, int code) {
    TestKernels kernels = new TestKernels(device);
    DeviceBuffer source = device.allocate(64);
    PitchedBuffer table = device.allocatePitched(8, 4);
    PinnedBuffer result = device.allocatePinned(32);
    device.hostControls().failCall(call, step == Step.CAPTURE ? code : 0);
    CudaGraph graph =
        device.capture(
            stream -> {
              stream.fill(source.slice(0, 60), (byte) 1);
              stream.copy(source.select(8, new int[] {6, 0, 4, 2}), table);
              if (step == Step.REPLAY_WITH_STAND_IN) {
                kernels.addInts(stream, source, 1);
              }
              stream.copy(table.transposed(4), result);
            });
    if (step != Step.CAPTURE) {
      device.hostControls().failCall(call, code);
    }
    device.stream().launch(graph);
    assertFilled(1, result);
  }

  @OnEachDevice
  void bytesThatABufferHasShrunkAwayAreRefusedAtEachStage(Device device) {
    try (GrowableBuffer buffer = device.reserve(4 * MIB)) {
      buffer.growTo(4 * MIB);
      DeviceBuffer tail = buffer.slice(3 * MIB, MIB);
      Consumer<CudaStream> fill = recording -> recording.fill(tail, (byte) 1);
      Consumer<Executable> assertOutside =
          call -> assertRefused(IndexOutOfBoundsException.class, call, "shrunk");
      try (CudaGraph graph = device.capture(fill)) {
        assertOutside.accept(() -> device.capture(fill.andThen(unused -> buffer.shrinkTo(0))));
        device.capture(recording -> assertOutside.accept(() -> fill.accept(recording))).close();
        assertOutside.accept(() -> device.stream().launch(graph));
        eventually("the pages go back", () -> device.stats().bytesReserved() == 0);
        buffer.growTo(4 * MIB);
        device.stream().launch(graph);
        assertFilled(1, tail);
      }
    }
  }
}
