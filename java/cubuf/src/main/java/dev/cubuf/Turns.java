package dev.cubuf;

import java.util.concurrent.locks.ReentrantLock;

/**
 * A lock, not reentrant, that is taken in order of arrival. The next in line stays awake, because
 * the copy threads would idle for as long as it took to wake.
 */
final class Turns {
  /** About as long as the longest turn on a {@link SharedRing}. */
  private static final long SPIN_NANOS = 6_000_000;

  private final ReentrantLock nextInLine = new ReentrantLock(true);
  private final ReentrantLock current = new ReentrantLock();

  void take() {
    nextInLine.lock();
    try {
      long since = System.nanoTime();
      for (long waited = 0; current.isLocked() && waited < SPIN_NANOS; ) {
        Crew.relax(waited);
        waited = System.nanoTime() - since;
      }
      current.lock();
    } finally {
      nextInLine.unlock();
    }
  }

  void end() {
    current.unlock();
  }
}
