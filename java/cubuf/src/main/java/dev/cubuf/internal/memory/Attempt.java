package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jvm.Telemetry;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Allocates device memory if there is room now. A refusal builds no exception. */
public final class Attempt {
  /** Another library's kernel may hold up the driver's frees. */
  private static final long LONGEST_FREE_NANOS = 50_000_000;

  private Attempt() {}

  /** Closes the memory if it cannot be wrapped, as on a full Java heap. */
  public static <T> Optional<T> allocate(
      Heap heap, @Nullable Allotment budget, long byteSize, Function<Region, T> wrap) {
    heap.requireOpen();
    Telemetry.Span span = Telemetry.allocation(MemoryKind.DEVICE, byteSize);
    long handle = ask(heap, budget, byteSize);
    if (handle == Native.NOT_QUEUED && freesCache(heap)) {
      handle = ask(heap, budget, byteSize);
    }
    if (handle == Native.NONE || handle == Native.NOT_QUEUED) {
      return Optional.empty();
    }
    Region whole = heap.adopt(handle, MemoryKind.DEVICE, byteSize, null, budget);
    try {
      span.finish();
      return Optional.of(wrap.apply(whole));
    } catch (RuntimeException | Error e) {
      whole.close();
      throw e;
    }
  }

  private static long ask(Heap heap, @Nullable Allotment budget, long byteSize) {
    if (budget == null) {
      return Native.tryAllocate(heap.handle, byteSize);
    }
    budget.requireOpen();
    return Native.tryAllocateWithin(budget.handle, byteSize);
  }

  /** The driver frees only once running kernels have ended, so this is for an idle GPU alone. */
  private static boolean freesCache(Heap heap) {
    if (!heap.isHardwareIdle()) {
      return false;
    }
    long start = System.nanoTime();
    for (long waited = 0; waited < LONGEST_FREE_NANOS; waited = System.nanoTime() - start) {
      if (!heap.usage().isFreeing(MemoryKind.DEVICE)) {
        return true;
      }
      Waiter.sleepAfter(waited);
    }
    return false;
  }
}
