package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Kinds;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Feature;
import dev.cubuf.internal.jvm.Collector;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One open device, as its memory knows it. The native device lasts as long as this is reachable.
 */
public final class Heap {
  private static final Set<Heap> OPEN = ConcurrentHashMap.newKeySet();

  public final long handle;
  public final Hardware hardware;
  public final Ledger ledger;

  /** The most threads, the caller included, that move one copy. */
  public final int copyThreads;

  /** The open device, whose type lies in a layer above this one. */
  public final Object owner;

  final AtomicLong allocationWaits = new AtomicLong();
  final AtomicLong allocationWaitNanos = new AtomicLong();

  private final Predicate<Waiter> awaitStreams;
  private final BooleanSupplier areStreamsIdle;
  private volatile boolean closed;

  /**
   * {@code awaitStreams} waits for all the device's work, and says whether that was done in time.
   */
  public Heap(
      Object owner,
      long handle,
      int ordinal,
      Ledger ledger,
      int copyThreads,
      Predicate<Waiter> awaitStreams,
      BooleanSupplier areStreamsIdle) {
    Collector.whenUnreachable(this, () -> Native.releaseDevice(handle));
    this.owner = owner;
    this.handle = handle;
    this.hardware = new Hardware(handle, ordinal);
    this.ledger = ledger;
    this.copyThreads = copyThreads;
    this.awaitStreams = awaitStreams;
    this.areStreamsIdle = areStreamsIdle;
    OPEN.add(this);
  }

  public Usage usage() {
    return new Usage(this);
  }

  /** Takes over the handle of some device memory. */
  public Region wrap(long allocation, long byteSize) {
    return adopt(allocation, MemoryKind.DEVICE, byteSize, null);
  }

  Region adopt(long allocation, MemoryKind kind, long byteSize, @Nullable ByteBuffer registered) {
    return adopt(allocation, kind, byteSize, registered, null);
  }

  /** Takes over a native handle, and frees it if the Java heap is full or its owner has closed. */
  Region adopt(
      long allocation,
      MemoryKind kind,
      long byteSize,
      @Nullable ByteBuffer registered,
      @Nullable Allotment budget) {
    try {
      Region whole =
          Region.whole(new Allocation(this, allocation, kind, byteSize, registered, budget));
      if (!ledger.add(whole.allocation.lifetime)) {
        throw budget == null ? closedError() : budget.closedError();
      }
      return whole;
    } catch (RuntimeException | Error e) {
      Native.free(allocation);
      throw e;
    }
  }

  Stream<Heap> onSameHardware() {
    return OPEN.stream()
        .filter(
            other ->
                other == this
                    || (!hardware.has(Feature.HOST) && other.hardware.ordinal == hardware.ordinal));
  }

  /** Without concurrent access, the CPU may touch managed memory only while no kernel runs. */
  boolean awaitExclusiveManagedAccess(Waiter waiter) {
    return !hardware.needsExclusiveManagedAccess()
        || onSameHardware()
            .allMatch(each -> each.awaitStreams.test(waiter) && each.awaitHiddenStreams(waiter));
  }

  boolean isHardwareIdle() {
    return onSameHardware()
        .allMatch(
            each -> each.areStreamsIdle.getAsBoolean() && each.awaitHiddenStreams(new Waiter(0)));
  }

  private boolean awaitHiddenStreams(Waiter waiter) {
    return Waiter.awaitPending(Native.hiddenWork(handle), waiter.nanosLeft());
  }

  public void trim() {
    ActionScope.refuseWaiting();
    long collections = ledger.collections.count();
    Waiter waiter = new Waiter(Waiter.FOREVER);
    while (Kinds.ALL.stream().anyMatch(kind -> ledger.reachableBytes(kind) > 0)
        && ledger.collections.count() == collections) {
      if (!ledger.collections.tryRound("trim", true, ledger.reclaimed())) {
        waiter.pause();
      }
    }
    // In case the collection was another thread's, which has yet to sweep.
    ledger.sweepClosed();
    freeCache();
  }

  void freeCache() {
    ledger.quarantine.releaseAll();
    Native.releaseFinished();
    Native.trim(handle);
    if (!ActionScope.isActive()) {
      new Waiter(Waiter.FOREVER).until(spin -> !usage().isFreeing());
    }
  }

  public boolean isClosed() {
    return closed;
  }

  public void refuseNewWork() {
    closed = true;
  }

  /** Gives all that is idle back to the driver, and waits for that and for what was closed. */
  public void release() {
    Native.closeDevice(handle);
    OPEN.remove(this);
    try {
      Waiter.uninterruptible().until(spin -> !usage().isReleasing());
    } catch (OutOfMemoryError e) {
      // Asking needs the heap. Native code gives the memory back whether or not anyone waits.
    }
  }

  /** For one that has made nothing yet. */
  public void abandon() {
    OPEN.remove(this);
    ledger.close(false);
    Native.releaseDevice(handle);
  }

  public void requireOpen() {
    if (closed) {
      throw closedError();
    }
  }

  public void requireUsable() {
    requireOpen();
    Native.checkDevice(handle);
  }

  public static IllegalStateException closedError() {
    return new IllegalStateException("The device is closed");
  }
}
