package dev.cubuf.internal.copy;

import dev.cubuf.internal.jvm.Daemons;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.QueuedTask;
import dev.cubuf.internal.queue.WorkFuture;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What closed registrations of a side's bytes still have queued. They take no new work, so a copy
 * cannot be ordered on them, and waits instead.
 */
public record ClosedWork(BooleanSupplier isDone) {
  void await() {
    ActionScope.refuseWaiting();
    new Waiter(Waiter.FOREVER).until(spin -> isDone.getAsBoolean());
  }

  /** Puts that wait before the precondition of a queued copy. */
  Runnable before(@Nullable Runnable precondition, WorkFuture future) {
    return () -> {
      // The work that is waited for may need a thread of the same pool.
      Daemons.TASKS.beginExemption();
      try {
        Waiter.uninterruptible().until(spin -> isDone.getAsBoolean() || future.isStopRequested());
      } finally {
        Daemons.TASKS.endExemption();
      }
      if (future.isStopRequested()) {
        throw new QueuedTask.Stopped();
      }
      if (precondition != null) {
        precondition.run();
      }
    };
  }
}
