package dev.cubuf;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongPredicate;

/**
 * Waits by polling: it spins while a result may be microseconds away, then sleeps, so that a long
 * wait costs no core and holds no carrier thread.
 */
final class Waiter {
  static final long FOREVER = Long.MAX_VALUE;

  /** After this, waking from a sleep is at most a few per cent late. */
  private static final long PLATFORM_SPIN_NANOS = 3_000_000;

  private static final long VIRTUAL_SPIN_NANOS = 50_000;
  private static final long LONGEST_SLEEP_NANOS = 2_000_000;
  private static final int SLEEP_FRACTION = 256;

  private final long timeoutNanos;
  private final long start = System.nanoTime();
  private final boolean interruptible;

  Waiter(long timeoutNanos) {
    this(timeoutNanos, true);
  }

  private Waiter(long timeoutNanos, boolean interruptible) {
    this.timeoutNanos = timeoutNanos;
    this.interruptible = interruptible;
  }

  static Waiter uninterruptible() {
    return new Waiter(FOREVER, false);
  }

  static long nanos(Duration timeout) {
    return Math.max(0, TimeUnit.NANOSECONDS.convert(timeout));
  }

  /** How long this thread may spin before it should sleep. */
  static long spinNanos() {
    return isVirtualThread() ? VIRTUAL_SPIN_NANOS : PLATFORM_SPIN_NANOS;
  }

  static boolean isVirtualThread() {
    // Thread.isVirtual() is not in Java 17.
    return Thread.currentThread().getClass().getName().endsWith("VirtualThread");
  }

  static long sleepNanos(long waitedNanos) {
    return Math.min(waitedNanos / SLEEP_FRACTION + 1, LONGEST_SLEEP_NANOS);
  }

  boolean awaitFence(long stream, long sequence) {
    return until(spin -> Native.hasPassed(stream, sequence, spin));
  }

  long waitedNanos() {
    return System.nanoTime() - start;
  }

  boolean hasTimeLeft() {
    return waitedNanos() < timeoutNanos;
  }

  /** Polls until the probe, which may spin for the nanoseconds it is given, is true. */
  boolean until(LongPredicate probe) {
    if (interruptible && timeoutNanos > 0 && ActionScope.isActive()) {
      if (probe.test(0)) {
        return true;
      }
      throw ActionScope.waitError();
    }
    long waited = waitedNanos();
    boolean done = probe.test(Math.max(0, Math.min(spinNanos(), timeoutNanos) - waited));
    while (!done && hasTimeLeft()) {
      pause();
      done = probe.test(0);
    }
    return done;
  }

  /** Sleeps for a moment, longer the longer this wait has lasted. */
  void pause() {
    long sleep = sleepNanos(waitedNanos());
    if (!interruptible) {
      sleepUninterruptibly(sleep);
    } else if (Thread.currentThread().isInterrupted()) {
      throw new CudaInterruptedException();
    } else {
      LockSupport.parkNanos(sleep);
    }
  }

  static void sleepUninterruptibly(long nanos) {
    boolean interrupted = Thread.interrupted();
    LockSupport.parkNanos(nanos);
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
