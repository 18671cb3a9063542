package dev.cubuf.internal.memory;

import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Kinds;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Feature;
import dev.cubuf.internal.jvm.ArrayPinning;
import dev.cubuf.internal.jvm.DirectBuffers;
import dev.cubuf.internal.jvm.HeldArray;
import dev.cubuf.internal.jvm.Telemetry;
import java.nio.ByteBuffer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Gets memory for a device, and makes room if that is refused. */
public final class Allocator {
  /** Waits for closed buffers however long their work takes, and not for open ones. */
  public static final long NO_TIMEOUT = -1;

  private Allocator() {}

  public static Region allocate(Heap heap, MemoryKind kind, long byteSize, long timeoutNanos) {
    Telemetry.Span span = Telemetry.allocation(kind, byteSize);
    long handle =
        obtain(heap, timeoutNanos, () -> Native.allocate(heap.handle, Kinds.code(kind), byteSize));
    return finish(span, heap.adopt(handle, kind, byteSize, null));
  }

  public static Region allocateShareable(Heap heap, long byteSize) {
    Telemetry.Span span = Telemetry.allocation(MemoryKind.DEVICE, byteSize);
    long handle = obtain(heap, NO_TIMEOUT, () -> Native.allocateShareable(heap.handle, byteSize));
    return finish(span, heap.wrap(handle, byteSize));
  }

  public static Region allocateSpillable(Heap heap, long byteSize) {
    Telemetry.Span span = Telemetry.allocation(MemoryKind.DEVICE, byteSize);
    long handle = obtain(heap, NO_TIMEOUT, () -> Native.allocateSpillable(heap.handle, byteSize));
    return finish(span, heap.wrap(handle, byteSize));
  }

  static Region finish(Telemetry.Span span, Region whole) {
    try {
      span.finish();
      return whole;
    } catch (RuntimeException | Error e) {
      whole.close();
      throw e;
    }
  }

  /** Lays rows over a new allocation, or closes it. */
  public static Region pitched(Region whole, Shape shape) {
    try {
      return Region.pitched(whole.allocation, shape);
    } catch (Error e) {
      whole.close();
      throw e;
    }
  }

  public static Region register(Heap heap, ByteBuffer direct) {
    ByteBuffer bytes = direct.slice();
    if (!bytes.isDirect()) {
      throw new IllegalArgumentException(
          "Only a direct buffer can be registered; copy a heap buffer");
    }
    long address = Native.addressOf(bytes);
    int byteSize = bytes.capacity();
    if (byteSize > 0 && AddressBook.overlaps(address, byteSize)) {
      throw Registrations.overlapError(byteSize);
    }
    if (DirectBuffers.OF_THIS_JVM.mayBelongToArena(bytes)) {
      throw new IllegalArgumentException(
          "The buffer belongs to an Arena, which could free it while the GPU uses it, or this JVM"
              + " does not tell; allocate pinned memory in its place, or copy it");
    }
    Registrations.awaitClosed(address, byteSize);
    return Registrations.register(
        heap,
        bytes,
        address,
        (whenIdle, whenGone) ->
            obtain(
                heap,
                NO_TIMEOUT,
                () ->
                    Native.register(
                        heap.handle, address, byteSize, bytes.isReadOnly(), whenIdle, whenGone)));
  }

  public static boolean canRegisterArrays(Heap heap) {
    return heap.hardware.has(Feature.REGISTRATION) && ArrayPinning.obstacle().isEmpty();
  }

  public static Region registerArray(Heap heap, Object array, long byteSize) {
    heap.requireUsable();
    HeldArray.requireSupport();
    if (!heap.hardware.has(Feature.REGISTRATION)) {
      throw new UnsupportedOperationException(
          "This device cannot register existing memory; copy the array");
    }
    if (byteSize == 0) {
      // Nothing to hold, and programs share one empty array freely.
      Region empty = allocate(heap, MemoryKind.PINNED, 0, NO_TIMEOUT);
      empty.allocation.markAsArray(new RegisteredViews(ByteBuffer.allocate(0)));
      return empty;
    }
    return RegisteredArrays.register(
        heap,
        array,
        byteSize,
        (address, whenIdle, whenGone) ->
            obtain(
                heap,
                NO_TIMEOUT,
                () -> Native.register(heap.handle, address, byteSize, false, whenIdle, whenGone)));
  }

  static long obtain(Heap heap, long timeoutNanos, LongSupplier nativeCall) {
    return obtain(heap, null, timeoutNanos, nativeCall);
  }

  static long obtain(
      Heap heap, @Nullable Allotment budget, long timeoutNanos, LongSupplier nativeCall) {
    heap.requireOpen();
    if (timeoutNanos != 0) {
      heap.ledger.collections.collectIfMuchIsWithheld();
    }
    try {
      return nativeCall.getAsLong();
    } catch (CudaOutOfMemoryException e) {
      if (e.requestedBytes() > e.allowedBytes()) {
        throw Holders.addTo(e, heap, budget);
      }
      return retry(heap, budget, e, timeoutNanos, nativeCall);
    }
  }

  private static long retry(
      Heap heap,
      @Nullable Allotment budget,
      CudaOutOfMemoryException refusal,
      long timeoutNanos,
      LongSupplier nativeCall) {
    long start = System.nanoTime();
    if (timeoutNanos != 0) {
      heap.allocationWaits.incrementAndGet();
    }
    try {
      Native.releaseFinished();
      return budget == null
          ? new AllocationRetry(heap, refusal, timeoutNanos).overcome(nativeCall)
          : new BudgetRetry(budget, timeoutNanos).overcome(refusal, nativeCall);
    } catch (CudaOutOfMemoryException e) {
      throw Holders.addTo(e, heap, budget);
    } finally {
      if (timeoutNanos != 0) {
        heap.allocationWaitNanos.addAndGet(System.nanoTime() - start);
      }
    }
  }

  /**
   * For a call that takes memory from the driver outside the pools, whose caches may be in its way.
   */
  public static long trimmingIfRefused(Heap heap, LongSupplier nativeCall) {
    try {
      return nativeCall.getAsLong();
    } catch (CudaOutOfMemoryException e) {
      freeCaches(heap);
      return RoomBySpilling.whileCardIsFull(heap, nativeCall);
    }
  }

  public static void freeCaches(Heap heap) {
    heap.onSameHardware().forEach(Heap::freeCache);
  }
}
