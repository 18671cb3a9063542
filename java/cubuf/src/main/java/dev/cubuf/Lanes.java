package dev.cubuf;

import java.util.function.LongUnaryOperator;

/** Hidden streams for blocking calls, so that each waits for its own bytes and nothing else. */
final class Lanes {
  private static final int KEPT = 64;

  private final Device device;
  private final long[] idle = new long[KEPT];
  private int idleCount;
  private boolean closed;

  Lanes(Device device) {
    this.device = device;
  }

  /** Also works once closed, for copies that were queued before. */
  long take() {
    synchronized (this) {
      if (idleCount > 0) {
        return idle[--idleCount];
      }
    }
    return Shortage.trimmingIfRefused(device, () -> Native.newStream(device.handle));
  }

  /** A lane with work left on it would delay its next user, so it is closed instead. */
  void giveBack(long lane, boolean drained) {
    synchronized (this) {
      if (drained && !closed && idleCount < KEPT) {
        idle[idleCount++] = lane;
        return;
      }
    }
    Native.releaseStream(lane);
  }

  /** Queues work on a lane and waits for it. Returns false if it was not queued. */
  boolean run(LongUnaryOperator queue, boolean interruptible) {
    long lane = take();
    boolean drained = false;
    try {
      long sequence = queue.applyAsLong(lane);
      if (sequence != Native.NOT_QUEUED) {
        finish(lane, sequence, interruptible);
      }
      drained = true;
      return sequence != Native.NOT_QUEUED;
    } finally {
      giveBack(lane, drained || isIdle(lane));
    }
  }

  /** Waits for the work that was just queued on a lane, and throws what went wrong with it. */
  static void finish(long lane, long sequence, boolean interruptible) {
    if (!Native.finishSoon(lane, sequence)) {
      (interruptible ? new Waiter(Waiter.FOREVER) : Waiter.uninterruptible())
          .awaitFence(lane, sequence);
      Native.throwDeferred(lane);
    }
  }

  static boolean isIdle(long lane) {
    try {
      return Native.hasPassed(lane, Native.lastQueued(lane), 0);
    } catch (CudaException e) {
      return false;
    }
  }

  synchronized void close() {
    closed = true;
    while (idleCount > 0) {
      Native.releaseStream(idle[--idleCount]);
    }
  }
}
