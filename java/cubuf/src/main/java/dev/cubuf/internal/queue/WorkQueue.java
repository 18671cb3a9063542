package dev.cubuf.internal.queue;

import dev.cubuf.CudaFatalException;
import dev.cubuf.CudaInterruptedException;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jvm.Daemons;
import dev.cubuf.internal.jvm.Dispatcher;
import dev.cubuf.internal.jvm.Log;
import dev.cubuf.internal.jvm.Throwables;
import dev.cubuf.internal.memory.Access;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Heap;
import dev.cubuf.internal.memory.Holds;
import dev.cubuf.internal.memory.Waiter;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** One stream, while it takes work and until that is done. */
public final class WorkQueue {
  private static final long MAX_QUEUED = 1 << 16;
  private static final long THROTTLE_EVERY = 1 << 10;

  public final Heap heap;
  public final long handle;

  /** What the failure log calls this stream. */
  final long witness;

  private final Streams owner;
  private volatile boolean isClosed;

  /** Whether other libraries may have queued work that cubuf has not counted. */
  private volatile boolean shared;

  private volatile long nextThrottle = MAX_QUEUED + THROTTLE_EVERY;

  WorkQueue(Streams owner, Heap heap, long handle, boolean shared) {
    this.owner = owner;
    this.heap = heap;
    this.handle = handle;
    this.witness = Native.witnessOf(handle);
    this.shared = shared;
  }

  /** A recording stream's, which is closed from the start. */
  WorkQueue(Streams owner, Heap heap) {
    this.owner = owner;
    this.heap = heap;
    this.handle = Native.NONE;
    this.witness = Native.NONE;
    this.isClosed = true;
  }

  public void enqueue(Runnable action, List<Access> accesses) {
    long[] uses = Access.wire(accesses);
    enqueue(action, accesses, token -> Native.task(handle, uses, accesses.size(), false, token));
  }

  /** Queues an action as the task that {@code nativeCall} makes from a token. */
  public void enqueue(Runnable action, List<Access> accesses, LongUnaryOperator nativeCall) {
    new QueuedTask(this, accesses, null) {
      @Override
      protected long submit(long token) {
        return nativeCall.applyAsLong(token);
      }

      @Override
      protected void work() {
        ActionScope.run(accesses, action);
      }
    }.queue();
  }

  /** Runs work that queues on the driver's stream, on this thread, as the next task. */
  @SuppressWarnings("try")
  public void runForeign(LongConsumer work, List<Access> accesses) {
    long driverHandle = driverHandle();
    try (Holds unused = new Holds(accesses)) {
      long sequence =
          Native.task(handle, Access.wire(accesses), accesses.size(), true, Native.NONE);
      try {
        new Waiter(Waiter.FOREVER).until(spin -> Native.isTaskReady(handle, sequence, spin));
        Native.inContext(
            heap.handle,
            (left, right) -> {
              ActionScope.runForeign(accesses, () -> work.accept(driverHandle));
              return 0;
            });
      } catch (Throwable e) {
        Native.tell(Native.finishTask(handle, sequence, e), Native.CALLER_WITNESS);
        throw e;
      }
      Native.finishTask(handle, sequence, null);
    }
  }

  public long driverHandle() {
    requireOpen();
    shared = true;
    return Native.driverHandle(handle);
  }

  /** The device's close waits for it, so it must be settled or abandoned. */
  public WorkFuture newFuture() {
    return new WorkFuture(owner.unsettledFutures);
  }

  public CompletableFuture<Void> whenDone() {
    WorkFuture done = newFuture();
    try {
      requireOpen();
      long sequence = tail();
      long since = Native.moment();
      whenPassed(sequence, () -> done.settle(outcomeOf(sequence, since), false, false));
      return done;
    } catch (RuntimeException | Error e) {
      done.abandon();
      throw e;
    }
  }

  private @Nullable Failures outcomeOf(long sequence, long since) {
    try {
      Native.checkDevice(heap.handle);
    } catch (CudaFatalException e) {
      return Failures.ofTask(e, Native.NONE, witness);
    }
    return failures(sequence, since);
  }

  private @Nullable Failures failures(long sequence, long since) {
    return Failures.of(
        Native.failuresOf(heap.handle, witness, sequence, since),
        () -> Native.tellStream(heap.handle, witness, sequence));
  }

  /**
   * Throws what has failed up to {@code sequence} and was unknown at that moment, and tells no one.
   */
  public void requireNoFailure(long sequence, long since) {
    Failures failed = failures(sequence, since);
    if (failed != null) {
      throw Throwables.unchecked(failed.thrown);
    }
  }

  /** Runs on the dispatcher once the work up to {@code sequence} is done, or the device is lost. */
  private void whenPassed(long sequence, Runnable work) {
    Native.watch(handle, sequence, Dispatcher.expect(work));
  }

  public boolean synchronize(Waiter waiter) {
    return synchronize(waiter, Native.moment());
  }

  /** Throws what has failed, unless a caller had been told by the moment {@code since}. */
  boolean synchronize(Waiter waiter, long since) {
    ActionScope.refuseWaiting();
    long sequence = tail();
    if (!waiter.awaitFence(handle, sequence)) {
      return false;
    }
    Failures.raise(failures(sequence, since));
    return true;
  }

  /** Waits for all its work, for a caller that has a failure to throw already. */
  public void drainQuietly() {
    try {
      Waiter.uninterruptible().awaitFence(handle, tail());
    } catch (CudaFatalException e) {
      // A lost device has nothing left to wait for.
    }
    Native.tellStream(heap.handle, witness, Long.MAX_VALUE);
  }

  /** Makes the next Java work here follow what other libraries have queued. */
  void coverForeignWork() {
    if (shared) {
      Native.mark(handle);
    }
  }

  /** The sequence number of all that is queued so far. */
  public long tail() {
    Native.checkDevice(heap.handle);
    return shared ? Native.mark(handle) : Native.lastQueued(handle);
  }

  /** Keeps a producer that outruns the device from queuing without bound. */
  public void throttle(long sequence) {
    if (sequence >= nextThrottle && !ActionScope.isActive()) {
      try {
        new Waiter(Waiter.FOREVER).awaitFence(handle, sequence - MAX_QUEUED);
        nextThrottle = sequence + THROTTLE_EVERY;
      } catch (CudaInterruptedException | OutOfMemoryError e) {
        // The work is queued, so the call has succeeded; the interrupt status stays set.
      }
    }
  }

  public void requireOpen() {
    if (isClosed) {
      throw new IllegalStateException(
          handle == Native.NONE
              ? "The stream of Device.capture only records launches, fills and buffer copies, and"
                  + " runs nothing; do this on the stream that launches the graph"
              : "The stream is closed");
    }
  }

  /** If this throws, it may be called again. */
  public synchronized void close() {
    if (!isClosed) {
      Long token = Dispatcher.expect(this::retire);
      Native.watch(handle, Native.closeStream(handle), token);
      isClosed = true;
    }
  }

  private void retire() {
    Failures unseen = failures(Long.MAX_VALUE, Native.moment());
    if (unseen != null) {
      // The device may stay open for weeks.
      Daemons.CHORES.execute(
          () -> Log.warn("Queued work failed, and nothing has waited for it", unseen.thrown));
    }
    owner.forget(this);
    Native.releaseStream(handle);
  }
}
