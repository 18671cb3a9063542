package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.BudgetAccount;
import dev.cubuf.internal.jvm.Telemetry;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/** What is behind a budget. Native code counts its bytes, and the ledger lists its buffers. */
public final class Allotment {
  public final String name;
  public final long limit;

  final Heap heap;
  final long handle;
  final AtomicLong leaks = new AtomicLong();

  /** Under the ledger's lock. */
  final LifetimeList open = new LifetimeList();

  /** Written under the ledger's lock. */
  volatile boolean isClosed;

  /** Not negative once the handle is released. */
  private long lastPeak = -1;

  private Allotment(Heap heap, long handle, String name, long limit) {
    this.heap = heap;
    this.handle = handle;
    this.name = name;
    this.limit = limit;
  }

  public static Allotment of(Heap heap, String name, long limit) {
    if (Objects.requireNonNull(name, "name").isBlank()) {
      throw new IllegalArgumentException("A budget needs a name, for errors and leak reports");
    }
    if (limit < 0) {
      throw new IllegalArgumentException("A budget's limit must not be negative: " + limit);
    }
    heap.requireUsable();
    long handle = Native.newBudget(heap.handle, name, limit);
    Allotment budget = null;
    try {
      budget = new Allotment(heap, handle, name, limit);
      heap.ledger.addBudget(budget);
      return budget;
    } catch (RuntimeException | Error e) {
      if (budget != null) {
        // A set that runs out of heap as it grows has already taken the entry.
        budget.close();
      }
      Native.releaseBudget(handle);
      throw e;
    }
  }

  public Region allocate(long byteSize, long timeoutNanos) {
    return obtain(byteSize, timeoutNanos, () -> Native.allocateWithin(handle, byteSize));
  }

  public Region allocateShareable(long byteSize) {
    return obtain(
        byteSize, Allocator.NO_TIMEOUT, () -> Native.allocateShareableWithin(handle, byteSize));
  }

  public Region allocateSpillable(long byteSize) {
    return obtain(
        byteSize, Allocator.NO_TIMEOUT, () -> Native.allocateSpillableWithin(handle, byteSize));
  }

  long reserve(long maxBytes) {
    requireOpen();
    return Native.reserveWithin(handle, maxBytes);
  }

  private Region obtain(long byteSize, long timeoutNanos, LongSupplier nativeCall) {
    requireOpen();
    Telemetry.Span span = Telemetry.allocation(MemoryKind.DEVICE, byteSize);
    long allocation = Allocator.obtain(heap, this, timeoutNanos, nativeCall);
    return Allocator.finish(span, heap.adopt(allocation, MemoryKind.DEVICE, byteSize, null, this));
  }

  public long inUse() {
    return account()[BudgetAccount.IN_USE];
  }

  public synchronized long peak() {
    return lastPeak < 0 ? Native.budgetPeak(handle) : lastPeak;
  }

  public long leakCount() {
    return leaks.get();
  }

  /** All zeros once it is closed. */
  synchronized long[] account() {
    return lastPeak < 0 ? Native.budgetAccount(handle) : new long[BudgetAccount.LENGTH];
  }

  void requireOpen() {
    if (isClosed) {
      throw closedError();
    }
  }

  IllegalStateException closedError() {
    return heap.isClosed()
        ? Heap.closedError()
        : new IllegalStateException("The " + this + " is closed");
  }

  public void close() {
    heap.ledger.closeBudget(this, false);
  }

  synchronized void release() {
    lastPeak = peak();
    Native.releaseBudget(handle);
  }

  @Override
  public String toString() {
    return "budget \"" + name + "\"";
  }
}
