package dev.cubuf.internal.copy;

import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Attributes;
import dev.cubuf.internal.jvm.Daemons;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The threads that help with transfers. They are made on demand, and sleep when none wants them.
 */
public final class CopyThreads implements Runnable {
  /** About the time of two chunks on the bus, and less than sleeping and waking costs. */
  static final long LINGER_NANOS = 150_000;

  /** Below this a helper would come too late to be of use. */
  private static final long BYTES_PER_THREAD = 256 << 10;

  /** After a thread could not be made. */
  private static final long RETRY_NANOS = 100_000_000;

  /** For one smaller copy, waking helpers costs more than they save. */
  private static final long LEAST_TO_END_A_REST = 768 << 10;

  public static final int MOST_THREADS = 256;

  static final Crowding CROWDING = new Crowding(System.nanoTime());

  /** Large enough never to grow, so that a full heap cannot lose a thread. */
  private static final Deque<CopyThreads> SLEEPING = new ArrayDeque<>(MOST_THREADS);

  /** Leaving it allocates nothing. Past this many, the leaders alone would use every core. */
  private static final AtomicReferenceArray<@Nullable Transfer> UNDER_WAY =
      new AtomicReferenceArray<>(64);

  private static final AtomicInteger LEADERS = new AtomicInteger();

  /** The helpers that are waking or lingering, and will take any vacancy. */
  private static final AtomicInteger COMING = new AtomicInteger();

  // Written under the lock of SLEEPING.
  private static volatile int awake;
  private static int made;

  private static volatile long noNewThreadsUntil = System.nanoTime();
  private static volatile long lastCopyEnded = System.nanoTime() - LINGER_NANOS;

  private volatile @Nullable Thread thread;
  private volatile boolean woken;
  private final Piece piece = new Piece();
  private long numaNode = -1;
  private boolean hasLeftEarly;

  private CopyThreads() {}

  /** The most threads that a copy should start with, the caller included. */
  static int worthHaving(HostSide side, Direction direction, int limit) {
    long bytes = side.byteSize();
    // An upload is twice the work, and the bus idles until its first chunk is full.
    long threads = bytes / BYTES_PER_THREAD;
    threads =
        Math.min(
            limit,
            direction == Direction.UPLOAD
                ? Math.max(2 * threads, Math.min(4 * threads, 4))
                : threads);
    if (threads <= 1 || side.isConfined() || side.isSequential()) {
      return 1;
    }
    long now = System.nanoTime();
    if (bytes < LEAST_TO_END_A_REST && awake == 0 && now - lastCopyEnded > LINGER_NANOS) {
      return 1;
    }
    return Crowding.concerns(side) ? CROWDING.limit((int) threads, now) : (int) threads;
  }

  static void add(Transfer transfer) {
    LEADERS.incrementAndGet();
    replace(null, transfer);
    recruit(transfer);
  }

  static void remove(Transfer transfer) {
    replace(transfer, null);
    LEADERS.decrementAndGet();
  }

  static void noteEnd(long bytes) {
    if (bytes >= BYTES_PER_THREAD) {
      lastCopyEnded = System.nanoTime();
    }
  }

  private static void replace(@Nullable Transfer old, @Nullable Transfer with) {
    for (int i = 0; i < UNDER_WAY.length() && !UNDER_WAY.compareAndSet(i, old, with); i++) {
      // The next place may have it.
    }
  }

  /** Makes the sleeping threads look whether any device is still open. */
  public static void wakeToEnd() {
    synchronized (SLEEPING) {
      for (CopyThreads helper; (helper = SLEEPING.poll()) != null; ) {
        awake = awake + 1;
        COMING.incrementAndGet();
        helper.woken = true;
        LockSupport.unpark(helper.thread);
      }
    }
  }

  /** Each leader copies too, and they share the other threads evenly. */
  private static int helpersFor(Transfer transfer) {
    int share = (transfer.heap.copyThreads - 1) / Math.max(1, LEADERS.get());
    return Math.min(transfer.wantedThreads - 1, share);
  }

  /** Waking a thread takes the leader from the bus, so it leaves that to the helpers if it can. */
  static void recruitUnlessAnyIsComing(Transfer transfer) {
    if (transfer.wantedThreads > 1 && COMING.get() == 0) {
      recruit(transfer);
    }
  }

  /** Wakes up to two, each of which does the same. */
  static void recruit(Transfer transfer) {
    for (int i = 0; i < 2 && helpersFor(transfer) - transfer.helpers.get() > COMING.get(); i++) {
      wakeOne(transfer.heap.copyThreads - Math.max(1, LEADERS.get()));
    }
  }

  private static void wakeOne(int mostAwake) {
    if (awake >= mostAwake || System.nanoTime() - noNewThreadsUntil < 0) {
      return;
    }
    CopyThreads helper;
    int number;
    synchronized (SLEEPING) {
      if (awake >= mostAwake) {
        return;
      }
      awake = awake + 1;
      COMING.incrementAndGet();
      helper = SLEEPING.poll();
      number = helper == null ? ++made : 0;
    }
    if (helper != null) {
      helper.woken = true;
      LockSupport.unpark(helper.thread);
      return;
    }
    try {
      Daemons.start("cubuf-copy-" + number, new CopyThreads());
    } catch (OutOfMemoryError e) {
      noNewThreadsUntil = System.nanoTime() + RETRY_NANOS;
      synchronized (SLEEPING) {
        awake = awake - 1;
        COMING.decrementAndGet();
      }
    }
  }

  static boolean leaveIfSurplus(Transfer transfer) {
    int present = transfer.helpers.get();
    return present > helpersFor(transfer) && transfer.helpers.compareAndSet(present, present - 1);
  }

  @Override
  public void run() {
    thread = Thread.currentThread();
    do {
      helpWhileWanted();
    } while (sleep());
  }

  /**
   * It never yields: on a busy machine that costs a time slice, and two thirds of a copy's speed.
   */
  private void helpWhileWanted() {
    long lingerUntil = System.nanoTime() + LINGER_NANOS;
    while (true) {
      Transfer transfer = takeVacancy();
      if (transfer != null) {
        boolean wasBusy = help(transfer);
        hasLeftEarly = !transfer.isOver;
        // After a copy the next often follows at once. One that is merely not needed saves its
        // core.
        lingerUntil = System.nanoTime() + (transfer.wantedThreads > 0 ? 0 : LINGER_NANOS);
        if (wasBusy) {
          continue;
        }
      }
      if ((transfer == null && isFirstTransferFull()) || System.nanoTime() - lingerUntil >= 0) {
        return;
      }
      Thread.onSpinWait();
    }
  }

  /** Otherwise a run of small copies would keep every thread awake, each helping in turn. */
  private static boolean isFirstTransferFull() {
    Transfer first = UNDER_WAY.get(0);
    return first != null && first.wantedThreads > 0 && first.helpers.get() >= helpersFor(first);
  }

  private static @Nullable Transfer takeVacancy() {
    for (int i = 0; i < UNDER_WAY.length() && LEADERS.get() > 0; i++) {
      Transfer transfer = UNDER_WAY.get(i);
      for (int present;
          transfer != null && (present = transfer.helpers.get()) < helpersFor(transfer); ) {
        if (transfer.helpers.compareAndSet(present, present + 1)) {
          return transfer;
        }
      }
    }
    return null;
  }

  private boolean help(Transfer transfer) {
    COMING.decrementAndGet();
    try {
      if (transfer.heap.hardware.get(Attributes.NUMA_NODE) != numaNode) {
        numaNode = transfer.heap.hardware.get(Attributes.NUMA_NODE);
        Native.runNear((int) numaNode);
      }
      // Java 25 interrupts a thread whose arena closes, which would close this copy's file.
      Thread.interrupted();
      return transfer.help(piece);
    } finally {
      COMING.incrementAndGet();
    }
  }

  /** Returns false if the thread is to end instead. */
  private boolean sleep() {
    synchronized (SLEEPING) {
      awake = awake - 1;
      COMING.decrementAndGet();
      if (!Daemons.areWanted()) {
        return false;
      }
      woken = false;
      SLEEPING.push(this);
    }
    while (hasLeftEarly && !woken && piece.displaceSome(/* isCopyThread= */ true)) {
      // The copy that it left goes on, or the next in line.
    }
    while (!woken) {
      LockSupport.park(this);
      Thread.interrupted();
    }
    return true;
  }
}
