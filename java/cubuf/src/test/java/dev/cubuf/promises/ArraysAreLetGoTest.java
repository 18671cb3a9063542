package dev.cubuf.promises;

import static dev.cubuf.ElementType.FLOAT32;
import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.collectUntil;

import dev.cubuf.BufferWriter;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.Grid;
import dev.cubuf.JavaArrays;
import dev.cubuf.Kernel;
import dev.cubuf.Pipeline;
import dev.cubuf.testing.OnEachDevice;
import dev.cubuf.testing.TestKernels;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** An array may be most of the heap, so nothing of cubuf's keeps it once its copy is over. */
class ArraysAreLetGoTest {
  private static WeakReference<double[]> use(int count, Consumer<double[]> call) {
    double[] array = new double[count];
    call.accept(array);
    return new WeakReference<>(array);
  }

  private static void assertLetGo(String by, int count, Consumer<double[]> call) {
    WeakReference<double[]> array = use(count, call);
    collectUntil(by + " lets go of " + count + " doubles", () -> array.refersTo(null));
  }

  @OnEachDevice
  void whileTheBuffersStreamsWritersAndFuturesLiveOn(Device device) {
    Kernel scale = new TestKernels(device).module().kernel("scale");
    Pipeline pipeline =
        Pipeline.of(device, chunk -> chunk.stream().copy(chunk.input(), chunk.output()));
    List<CompletableFuture<Void>> futures = new ArrayList<>();
    Consumer<CompletableFuture<Void>> finish =
        future -> {
          futures.add(future);
          future.join();
        };
    for (long bytes : new long[] {4 * KIB, 12 * MIB}) {
      int n = (int) (bytes / Double.BYTES);
      try (DeviceBuffer buffer = device.allocate(bytes);
          CudaStream stream = device.newStream();
          BufferWriter writer = buffer.writer()) {
        DeviceBuffer half = buffer.slice(0, bytes / 2);
        assertLetGo("an upload", n, array -> buffer.copyFrom(array));
        assertLetGo("a download", n, array -> buffer.copyTo(DoubleBuffer.wrap(array)));
        assertLetGo("a conversion", n, array -> half.storedAs(FLOAT32).copyFrom(array));
        assertLetGo("a list", n, array -> buffer.copyFrom(JavaArrays.of(List.of(array))));
        assertLetGo("a queued upload", n, array -> finish.accept(stream.copyAsync(array, buffer)));
        assertLetGo(
            "a queued download", n, array -> finish.accept(stream.copyAsync(buffer, array)));
        assertLetGo("a writer", n, writer::append);
        assertLetGo("a kernel", n, array -> scale.run(Grid.covering(n), array, 2.0, n));
        assertLetGo("a pipeline", n, array -> pipeline.run(array, array));
      } finally {
        Reference.reachabilityFence(futures);
        Reference.reachabilityFence(pipeline);
      }
    }
  }
}
