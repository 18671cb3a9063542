package dev.cubuf.internal.queue;

import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Heap;
import dev.cubuf.internal.memory.Waiter;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** The streams of one device that are open, or still have work, and its graphs. */
public final class Streams {
  private static final int MOST_IDLE = 16;

  final AtomicInteger unsettledFutures = new AtomicInteger();

  final Set<Graph> graphs = ConcurrentHashMap.newKeySet();

  private final Set<WorkQueue> queues = ConcurrentHashMap.newKeySet();

  private final BlockingQueue<WorkQueue> idle = new ArrayBlockingQueue<>(MOST_IDLE);

  /** Takes over the handle. Other libraries may queue work on a {@code shared} stream. */
  public WorkQueue adopt(Heap heap, long handle, boolean shared) {
    WorkQueue queue = null;
    try {
      queue = new WorkQueue(this, heap, handle, shared);
      queues.add(queue);
      heap.requireOpen();
      return queue;
    } catch (RuntimeException | Error e) {
      if (queue != null) {
        forget(queue);
      }
      Native.releaseStream(handle);
      throw e;
    }
  }

  /** Queues work on a stream that has no other, waits for it, and throws its failure. */
  public void runAlone(Supplier<WorkQueue> newStream, Consumer<WorkQueue> work) {
    WorkQueue queue = Objects.requireNonNullElseGet(idle.poll(), newStream);
    boolean isKept = false;
    try {
      // Another thread may read the work's output, and be told of its failure, before the wait.
      long since = Native.moment();
      work.accept(queue);
      queue.synchronize(new Waiter(Waiter.FOREVER), since);
      // A device that closes forgets its failures, so the wait may have missed one.
      queue.heap.requireOpen();
      isKept = idle.offer(queue);
    } finally {
      if (!isKept) {
        queue.close();
      }
    }
  }

  void forget(WorkQueue queue) {
    queues.remove(queue);
  }

  /** Waits for their work, and throws what has failed unseen. */
  public boolean synchronize(Heap heap, Waiter waiter) {
    ActionScope.refuseWaiting();
    long since = Native.moment();
    if (!await(waiter)) {
      return false;
    }
    Failures.raise(Failures.unseen(heap, since));
    return true;
  }

  /** Waits for their work, and leaves its failures. */
  public boolean await(Waiter waiter) {
    List<WorkQueue> all = List.copyOf(queues);
    long[] tails = all.stream().mapToLong(WorkQueue::tail).toArray();
    return IntStream.range(0, tails.length)
        .allMatch(i -> waiter.awaitFence(all.get(i).handle, tails[i]));
  }

  /** Whether cubuf's own work on them is done. This leaves no mark on a borrowed stream. */
  public boolean areIdle() {
    return queues.stream()
        .allMatch(it -> Native.hasPassed(it.handle, Native.lastQueued(it.handle), 0));
  }

  /** For closed streams: waits until each future knows its outcome. */
  public void awaitFutures() {
    Waiter.uninterruptible().until(spin -> unsettledFutures.get() == 0);
  }

  public void close() {
    List.copyOf(queues).forEach(WorkQueue::close);
    for (Graph graph : graphs) {
      graph.close();
    }
  }
}
