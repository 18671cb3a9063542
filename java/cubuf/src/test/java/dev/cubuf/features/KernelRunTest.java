package dev.cubuf.features;

import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.assertRefused;
import static dev.cubuf.testing.Checks.filled;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ElementType;
import dev.cubuf.Grid;
import dev.cubuf.HostKernel;
import dev.cubuf.JavaArrays;
import dev.cubuf.Kernel;
import dev.cubuf.ReadOnly;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.TestKernels;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Kernels on plain arrays. */
class KernelRunTest {
  /** {@code twice(const float* from, float* to)}, for one element. */
  private static final String TWICE = "_Z5twicePKfPf";

  private static final String PTX =
      """
      .version 7.0
      .target sm_52
      .address_size 64

      .visible .entry _Z5twicePKfPf(.param .u64 first, .param .u64 second) {
        .reg .u64 %address;
        .reg .f32 %value;
        ld.param.u64 %address, [first];
        ld.global.f32 %value, [%address];
        add.f32 %value, %value, %value;
        ld.param.u64 %address, [second];
        st.global.f32 [%address], %value;
        ret;
      }

      .visible .entry _Z4rowsPPd(.param .u64 rows) {
        ret;
      }

      .visible .entry _Z5anyOfPv(.param .u64 values) {
        .reg .u64 %address;
        .reg .u16 %value;
        ld.param.u64 %address, [values];
        mov.u16 %value, 7;
        st.global.u8 [%address], %value;
        ret;
      }
      """;

  private static Device withPtxStandIns(Backend backend) {
    return backend
        .builder()
        .hostKernel(TWICE, call -> call.buffer(1).putFloat(0, 2 * call.buffer(0).getFloat(0)))
        .hostKernel("_Z4rowsPPd", call -> {})
        .hostKernel("_Z5anyOfPv", call -> call.buffer(0).put(0, (byte) 7))
        .strict()
        .open();
  }

  private static Kernel ptxKernel(Device device, String name) {
    return device.load(PTX.getBytes(StandardCharsets.US_ASCII)).kernel(name);
  }

  private static Kernel kernel(Device device, String name) {
    return new TestKernels(device).module().kernel(name);
  }

  @OnEachDevice
  void arrayOfAnySizeHoldsTheResult(Device device) {
    Kernel scale = kernel(device, "scale");
    for (int n : new int[] {0, 1, 512, 16_384, 16_385, 1_000_001}) {
      double[] values = IntStream.range(0, n).asDoubleStream().toArray();
      scale.run(Grid.covering(n), values, 2.0, n);
      assertArrayEquals(IntStream.range(0, n).mapToDouble(i -> 2.0 * i).toArray(), values);
    }
    assertEquals(0, device.stats().bytesInUse());
  }

  @OnEachDevice
  void rowsGoTightAndListsEndToEnd(Device device) {
    Kernel scale = kernel(device, "scale");
    double[][] rows = {{1, 2, 3}, {4, 5, 6}};
    scale.run(Grid.covering(4), rows, 10.0, 4);
    assertArrayEquals(new double[][] {{10, 20, 30}, {40, 5, 6}}, rows);
    double[][] ragged = {{1}, {2, 3}};
    assertRefused(
        IllegalArgumentException.class,
        () -> scale.run(Grid.covering(3), ragged, 2.0, 3),
        "argument 0",
        "ragged");
    scale.run(Grid.covering(3), JavaArrays.of(ragged), 2.0, 3);
    assertArrayEquals(new double[][] {{2}, {4, 6}}, ragged);
  }

  @OnEachDevice
  void arraysMixWithBuffersAndFollowTheirQueuedWork(Device device) {
    TestKernels kernels = new TestKernels(device);
    DeviceBuffer buffer = device.allocate(3);
    byte[] array = new byte[3];
    kernels.slowFill(device.stream(), buffer, (byte) 5, 30);
    kernels.module().kernel("copyBytes").run(Grid.covering(3), buffer.readOnly(), array, 3L);
    assertArrayEquals(filled(3, 5), array);
    try (Gate gate = Gate.hold(device.stream())) {
      kernels
          .module()
          .kernel("copyBytes")
          .run(Grid.covering(3), ReadOnly.of(filled(3, 6)), buffer, 3L);
      assertFilled(6, buffer);
      gate.release();
    }
  }

  @OnEachDevice
  void sameArrayTwiceIsOneMemory(Backend backend) {
    try (Device device = withPtxStandIns(backend)) {
      Kernel twice = ptxKernel(device, TWICE);
      float[] both = {3};
      twice.run(Grid.blocks(1).withThreads(1), both, both);
      assertArrayEquals(new float[] {6}, both);
      float[][] rows = {both, {0}};
      assertRefused(
          IllegalArgumentException.class,
          () -> twice.run(Grid.blocks(1), both, rows),
          "0 and 1 share");
      assertRefused(
          IllegalArgumentException.class,
          () -> twice.run(Grid.blocks(1), new float[1], new float[][] {both, both}),
          "same array");
      assertArrayEquals(new float[] {6}, both);
    }
  }

  /** The stand-in changes the array itself, which a download would undo. */
  @Test
  void constAndReadOnlyArraysDoNotComeBack() {
    float[] first = {1};
    float[] second = {1};
    HostKernel meddler =
        call -> {
          first[0]++;
          second[0]++;
        };
    try (Device device = Device.builder().host().hostKernel(TWICE, meddler).open()) {
      Kernel kernel = ptxKernel(device, TWICE);
      kernel.run(Grid.blocks(1), first, second);
      assertArrayEquals(new float[] {2, 1}, new float[] {first[0], second[0]});
      kernel.run(Grid.blocks(1), first, ReadOnly.of(second));
      assertArrayEquals(new float[] {3, 2}, new float[] {first[0], second[0]});
    }
  }

  @OnEachDevice
  void elementTypesAreChecked(Backend backend) {
    try (Device device = withPtxStandIns(backend)) {
      Class<IllegalArgumentException> refusal = IllegalArgumentException.class;
      Kernel floats = ptxKernel(device, TWICE);
      assertRefused(
          refusal,
          () -> floats.run(Grid.blocks(1), new float[1], new int[1]),
          "Argument 1",
          "float*",
          "int[]");
      assertRefused(refusal, () -> floats.run(Grid.blocks(1), new float[1]), "takes 2");
      assertRefused(
          refusal, () -> floats.run(Grid.blocks(1), new float[1], new boolean[4]), "boolean[]");
      assertRefused(
          refusal,
          () -> floats.launch(device.stream(), Grid.blocks(1), new float[1], 0L),
          "Kernel.run");
      assertRefused(
          refusal,
          () -> device.stream().runForeign(stream -> {}, ReadOnly.of(new int[1])),
          "Kernel.run");
      assertRefused(
          refusal,
          () -> ptxKernel(device, "_Z4rowsPPd").run(Grid.blocks(1), (Object) new double[2][2]),
          "double**",
          "end to end");
      for (Primitive type : Primitive.values()) {
        Object[] rows = type.rows(new byte[16], 2);
        ptxKernel(device, "_Z5anyOfPv").run(Grid.blocks(1), rows);
        assertArrayEquals(Bytes.patched(new byte[16], 0, new byte[] {7}), type.bytesOfRows(rows));
      }
      assertEquals(0, device.stats().bytesInUse());
    }
  }

  @Test
  void failedKernelThrowsAndLeavesTheArraysAndItsConstInputs() {
    HostKernel failing =
        call -> {
          call.buffer(1).putFloat(0, 9);
          throw new ArithmeticException("planted");
        };
    try (Device device = Device.builder().host().hostKernel(TWICE, failing).strict().open()) {
      Kernel kernel = ptxKernel(device, TWICE);
      float[] output = {1};
      assertRefused(
          ArithmeticException.class,
          () -> kernel.run(Grid.blocks(1), new float[1], output),
          "planted");
      assertArrayEquals(new float[] {1}, output);
      try (DeviceBuffer input = device.upload(output);
          DeviceBuffer target = device.allocate(4)) {
        kernel.launch(device.stream(), Grid.blocks(1), input, target);
        assertArrayEquals(output, input.toFloatArray());
        assertRefused(ArithmeticException.class, target::toFloatArray, "planted");
      }
    }
  }

  @OnEachDevice
  void manyThreadsKeepTheirOwnResults(Device device) {
    Kernel addInts = kernel(device, "addInts");
    IntStream.range(0, 200)
        .parallel()
        .forEach(
            number -> {
              int[] values = {number, -number};
              addInts.run(Grid.covering(2), values, number, 2L);
              assertArrayEquals(new int[] {2 * number, 0}, values);
            });
  }

  @OnEachDevice
  void uploadAndToArraySpareTheByteArithmetic(Device device, @TempDir Path folder)
      throws IOException {
    assertArrayEquals(new byte[] {1, -2}, device.upload(new byte[] {1, -2}).toByteArray());
    assertArrayEquals(new short[] {1, -2}, device.upload(new short[] {1, -2}).toShortArray());
    assertArrayEquals(new char[] {'a', 'b'}, device.upload(new char[] {'a', 'b'}).toCharArray());
    assertArrayEquals(
        new int[] {1, -2}, device.upload(JavaArrays.of(new int[][] {{1}, {-2}})).toIntArray());
    assertArrayEquals(new long[] {1, -2}, device.upload(new long[] {1, -2}).toLongArray());
    assertArrayEquals(new double[0], device.upload(new double[0]).toDoubleArray());
    assertArrayEquals(
        new double[] {1, -2},
        device.upload(new float[] {1, -2}).storedAs(ElementType.FLOAT32).toDoubleArray());
    DeviceBuffer loaded = device.upload(Files.write(folder.resolve("three"), new byte[] {1, 2, 3}));
    assertArrayEquals(new byte[] {1, 2, 3}, loaded.toByteArray());
    assertRefused(IllegalArgumentException.class, loaded::toShortArray, "3 bytes", "2-byte");
    long inUse = device.stats().bytesInUse();
    assertThrows(IOException.class, () -> device.upload(folder));
    assertEquals(inUse, device.stats().bytesInUse());
  }
}
