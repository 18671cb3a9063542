package dev.cubuf.internal.copy;

/**
 * Tells whether other work keeps taking the copy threads' cores. A thread that loses its core with
 * a piece in hand holds up the whole copy, so fewer threads are faster then.
 */
final class Crowding {
  /** Less than a time slice, and far more than a piece of an array takes. */
  private static final long STALL_NANOS = 1_000_000;

  /** Every thread reads the time of the last step, so that is written no more often than this. */
  private static final long TICK_NANOS = 200_000;

  private static final long MEMORY_NANOS = 40_000_000;

  private static final int MOST_THREADS = 8;

  /** At 256 MiB fewer threads are no sure gain, and downloads can lose a quarter. */
  private static final long MOST_BYTES = 32 << 20;

  private volatile long lastStepEnded;

  /** In a pause no thread ends a step. That is a collection or a rest, which crowds nobody. */
  private volatile long lastPauseEnded;

  private long lastStallEnded;
  private volatile long crowdedUntil;

  Crowding(long now) {
    lastStepEnded = now;
    lastPauseEnded = now;
    lastStallEnded = now - MEMORY_NANOS;
    crowdedUntil = now;
  }

  /** Not a file or a mapping, whose slow step may be the disk's. */
  static boolean concerns(HostSide side) {
    return side.isOnHeap() && side.byteSize() <= MOST_BYTES;
  }

  void noteStep(long began, long ended) {
    long quiet = ended - lastStepEnded;
    if (quiet > STALL_NANOS) {
      lastPauseEnded = ended;
    }
    if (quiet > TICK_NANOS) {
      lastStepEnded = ended;
    }
    if (ended - began > STALL_NANOS && began - lastPauseEnded >= 0) {
      noteStall(began, ended);
    }
  }

  /** It takes one stall after another, since any machine has a hiccup now and then. */
  private synchronized void noteStall(long began, long ended) {
    long since = began - lastStallEnded;
    if (since >= 0) {
      lastStallEnded = ended;
      if (since < MEMORY_NANOS) {
        crowdedUntil = ended + MEMORY_NANOS;
      }
    }
  }

  int limit(int threads, long now) {
    return now - crowdedUntil < 0 ? Math.min(threads, MOST_THREADS) : threads;
  }
}
