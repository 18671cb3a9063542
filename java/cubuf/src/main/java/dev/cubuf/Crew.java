package dev.cubuf;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The copy threads, which help callers with the pieces of their copies. They are made on demand,
 * take turns among the copies under way, and sleep when there is nothing to do.
 */
final class Crew {
  /** About the time that a chunk takes on the bus, and far less than sleeping and waking costs. */
  private static final long LINGER_NANOS = 150_000;

  /** After a large copy, which the next in line on a {@link SharedRing} may be waking to follow. */
  private static final long LONG_LINGER_NANOS = 400_000;

  private static final long LARGE_COPY_BYTES = 64 << 20;

  private static final long GREEDY_NANOS = 20_000;
  private static final int HELPERS_TO_FREE_A_CALLER = 4;
  private static final int MISSING_TO_WAKE_TWO = 4;
  private static final Object LOCK = new Object();
  private static final Deque<Helper> SLEEPING = new ArrayDeque<>();

  @SuppressWarnings("VolatileArrayAccess")
  private static volatile PieceCopy[] copies = {};

  private static volatile int wanted;
  private static volatile int awake;
  private static volatile long lingerNanos = LINGER_NANOS;

  /** The helpers that are past waking, which can take as long as a short copy does. */
  private static final AtomicInteger RUNNING = new AtomicInteger();

  private static volatile long lastCopyEnded = System.nanoTime() - LONG_LINGER_NANOS;

  private static int made;

  private Crew() {}

  static void join(PieceCopy copy) {
    synchronized (LOCK) {
      PieceCopy[] more = Arrays.copyOf(copies, copies.length + 1);
      more[more.length - 1] = copy;
      publish(more);
    }
  }

  static void leave(PieceCopy copy) {
    synchronized (LOCK) {
      lingerNanos = copy.byteSize < LARGE_COPY_BYTES ? LINGER_NANOS : LONG_LINGER_NANOS;
      publish(Arrays.stream(copies).filter(each -> each != copy).toArray(PieceCopy[]::new));
    }
  }

  /** Callers copy too, so each further copy under way stands in for one helper. */
  private static void publish(PieceCopy[] current) {
    int most = 0;
    for (PieceCopy copy : current) {
      most = Math.max(most, copy.helpers);
    }
    wanted = current.length == 0 ? 0 : most - (current.length - 1);
    copies = current;
  }

  static int copiesUnderWay() {
    return copies.length;
  }

  static boolean isAsleep() {
    return awake == 0;
  }

  /** Called after each copy that helpers might have taken part in, whether or not they did. */
  static void noteEndOfCopy() {
    lastCopyEnded = System.nanoTime();
  }

  /** Whether copies come so seldom that helpers woken for one would be asleep by the next. */
  static boolean isResting() {
    return isAsleep() && System.nanoTime() - lastCopyEnded > LINGER_NANOS;
  }

  /** Whether callers do better to keep the bus and the helpers fed than to copy pieces too. */
  static boolean isLarge() {
    return Math.min(wanted, RUNNING.get()) >= HELPERS_TO_FREE_A_CALLER * copies.length;
  }

  /**
   * Wakes a helper or two if too few are awake. Each does the same, so the caller wakes only a few.
   */
  static void recruit() {
    if (awake < wanted) {
      wakeOne();
      if (wanted - awake >= MISSING_TO_WAKE_TWO) {
        wakeOne();
      }
    }
  }

  private static void wakeOne() {
    Helper helper;
    synchronized (LOCK) {
      if (awake >= wanted) {
        return;
      }
      helper = SLEEPING.poll();
      if (helper == null) {
        try {
          Daemons.start("cubuf-copy-" + (made + 1), new Helper());
          made++;
        } catch (OutOfMemoryError e) {
          // No more threads are to be had; the caller can do the copy by itself.
          wanted = awake;
          return;
        }
      }
      awake = awake + 1;
    }
    if (helper != null) {
      helper.wake();
    }
  }

  /** Lets other threads run once spinning has gone on for more than a moment. */
  @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on the scheduler.
  static void relax(long idleNanos) {
    if (idleNanos < GREEDY_NANOS) {
      Thread.onSpinWait();
    } else {
      Thread.yield();
    }
  }

  private static final class Helper implements Runnable {
    private volatile @Nullable Thread thread;
    private volatile boolean woken;
    private int numaNode = -1;

    @Override
    public void run() {
      thread = Thread.currentThread();
      RUNNING.incrementAndGet();
      long lastWork = System.nanoTime();
      while (true) {
        boolean worked = takeTurns();
        long now = System.nanoTime();
        boolean surplus = copies.length > 0 && awake > wanted;
        if (surplus || (!worked && now - lastWork > lingerNanos)) {
          sleep(surplus);
          lastWork = System.nanoTime();
        } else if (worked) {
          lastWork = now;
        } else {
          relax(now - lastWork);
        }
      }
    }

    private boolean takeTurns() {
      boolean worked = false;
      for (PieceCopy copy : copies) {
        if (copy.numaNode != numaNode) {
          numaNode = copy.numaNode;
          Native.runNear(numaNode);
        }
        // Java 25 interrupts a thread whose arena closes, which would close the next copy's file.
        Thread.interrupted();
        worked |= copy.copyOnePiece();
      }
      return worked;
    }

    private void sleep(boolean onlyIfSurplus) {
      synchronized (LOCK) {
        if (onlyIfSurplus && awake <= wanted) {
          return;
        }
        awake = awake - 1;
        woken = false;
        SLEEPING.push(this);
      }
      RUNNING.decrementAndGet();
      while (!woken) {
        LockSupport.park(this);
        Thread.interrupted();
      }
      RUNNING.incrementAndGet();
    }

    void wake() {
      woken = true;
      LockSupport.unpark(thread);
    }
  }
}
