package dev.cubuf.internal.copy;

/**
 * Tells whether other work keeps taking the copy threads' cores. A thread that loses its core with
 * a piece in hand holds up the whole copy, so fewer threads are faster then.
 */
final class Crowding {
  /** Less than a time slice, and far more than a piece of an array takes. */
  private static final long STALL_NANOS = 1_000_000;

  private static final long MEMORY_NANOS = 40_000_000;

  /** From 4 to 256 MiB, uploads gain by it and downloads do not lose. With four, both can lose. */
  private static final int MOST_THREADS = 8;

  private long lastStallEnded;
  private volatile long crowdedUntil;

  Crowding(long now) {
    lastStallEnded = now - MEMORY_NANOS;
    crowdedUntil = now;
  }

  /** For a step that waits for nothing but the CPU. */
  void noteStep(long began, long ended) {
    if (ended - began > STALL_NANOS) {
      noteStall(began, ended);
    }
  }

  /** It takes two in a row, since a collection stalls every thread at once. */
  private synchronized void noteStall(long began, long ended) {
    if (began - lastStallEnded > 0) {
      crowdedUntil = lastStallEnded + MEMORY_NANOS;
    }
    if (ended - lastStallEnded > 0) {
      lastStallEnded = ended;
    }
  }

  int limit(int threads, long now) {
    return now - crowdedUntil < 0 ? Math.min(threads, MOST_THREADS) : threads;
  }
}
