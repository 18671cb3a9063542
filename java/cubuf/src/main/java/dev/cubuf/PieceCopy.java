package dev.cubuf;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A copy with the CPU on one side, cut into pieces that the caller and the {@link Crew} claim in
 * order. The region is already held and ordered by a task.
 */
abstract class PieceCopy {
  /** Below this a helper would wake too late to be of use. */
  private static final long BYTES_PER_THREAD = 256 << 10;

  /** With two cores a helper competes with the JVM's own threads, and a download gains less. */
  private static final long DOWNLOAD_BYTES_FOR_LAST_CORE = 512 << 10;

  /** For one smaller copy, waking helpers costs more than they save. */
  private static final long LEAST_TO_END_A_REST = 768 << 10;

  /** A caller that has seen no progress for this long does not count on its helpers. */
  private static final long PATIENCE_NANOS = 400_000;

  private static final long PROGRESS_STEP_BYTES = 16 << 20;
  private static final long CLOSED = Long.MAX_VALUE;

  final HostData data;
  final boolean up;
  final long byteSize;
  final int helpers;
  final int numaNode;

  /** The pieces before this one may be claimed. Only the caller raises it. */
  volatile long allowed;

  private final AtomicLong claimed = new AtomicLong();
  private final AtomicLong finished = new AtomicLong();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();

  PieceCopy(HostData data, Region region, boolean up, long byteSize, int threads) {
    this.data = data;
    this.up = up;
    this.byteSize = byteSize;
    this.numaNode = region.device().numaNode();
    this.helpers = threads - 1;
  }

  /** How many threads are worth having for a copy, the caller included. */
  static int threadsFor(HostData data, Region region, boolean up) {
    long threads = threadsFor(region.byteSize(), up, region.device().copyThreads);
    return threads <= 1 || data.isConfined() ? 1 : (int) threads;
  }

  private static long threadsFor(long byteSize, boolean up, int most) {
    if (byteSize < LEAST_TO_END_A_REST && Crew.isResting()) {
      return 1;
    }
    if (most <= 2) {
      return Math.min(most, byteSize / (up ? BYTES_PER_THREAD : DOWNLOAD_BYTES_FOR_LAST_CORE));
    }
    long threads = byteSize / BYTES_PER_THREAD;
    if (up) {
      // An upload is twice the work, and the bus idles until its first chunk is full.
      threads = Math.max(Crew.isAsleep() ? threads : 2 * threads, Math.min(4 * threads, 4));
    }
    return Math.min(most, threads);
  }

  /** Moves all of {@code data} up into {@code region}, or down from it. */
  static void run(HostData data, Region region, boolean up) {
    Telemetry.Span span = Telemetry.copy(data, up);
    try {
      data.open();
      if (region.byteSize() > 0 && region.allocation.kind.isPageLocked()) {
        new DirectCopy(data, region, up).complete();
      } else if (region.byteSize() > 0) {
        StagedCopy.run(data, region, up);
      }
    } finally {
      data.close();
    }
    Crew.noteEndOfCopy();
    data.reportProgress(region.byteSize());
    span.finish();
  }

  abstract void copy(long piece);

  /** Called once a piece is known to be whole. */
  void copied(long piece) {}

  /** Does the caller's bookkeeping, and returns how many bytes have moved all the way. */
  abstract long advance();

  final long finishedPieces() {
    return finished.get();
  }

  /** Returns false if no piece can be claimed now. Never throws. */
  final boolean copyOnePiece() {
    long piece;
    do {
      piece = claimed.get();
      if (piece >= allowed) {
        return false;
      }
    } while (!claimed.compareAndSet(piece, piece + 1));
    try {
      if (helpers > 0 && piece + 1 < allowed) {
        Crew.recruit();
      }
      copy(piece);
      data.raiseFault();
      copied(piece);
    } catch (Throwable e) {
      failure.compareAndSet(null, e);
    } finally {
      finished.incrementAndGet();
    }
    return true;
  }

  final void complete() {
    if (helpers > 0) {
      Crew.join(this);
    }
    try {
      drive();
    } finally {
      long started = claimed.getAndSet(CLOSED);
      // No helper may touch the data or the slots after this returns.
      for (long since = System.nanoTime(); finished.get() < started; ) {
        idle(System.nanoTime() - since);
      }
      if (helpers > 0) {
        Crew.leave(this);
      }
    }
    throwFailure();
  }

  private void drive() {
    if (helpers > 0 && !up) {
      // They wake while the first chunk is on the bus.
      Crew.recruit();
    }
    long reported = 0;
    long lastMoved = 0;
    long lastProgress = System.nanoTime();
    long idleSince = lastProgress;
    for (long moved = advance(); moved < byteSize; moved = advance()) {
      throwFailure();
      if (moved - reported >= PROGRESS_STEP_BYTES) {
        reported = moved;
        data.reportProgress(moved);
      }
      boolean leftToHelpers =
          helpers > 0 && Crew.isLarge() && System.nanoTime() - lastProgress < PATIENCE_NANOS;
      if (leftToHelpers && claimed.get() < allowed) {
        Crew.recruit();
      }
      if (moved != lastMoved) {
        lastMoved = moved;
        lastProgress = System.nanoTime();
        idleSince = lastProgress;
      }
      if (!leftToHelpers && copyOnePiece()) {
        idleSince = System.nanoTime();
      } else {
        idle(System.nanoTime() - idleSince);
      }
    }
  }

  private void throwFailure() {
    Throwable thrown = failure.get();
    if (thrown != null) {
      throw Failures.unchecked(thrown);
    }
  }

  private static void idle(long idleNanos) {
    if (idleNanos < Waiter.spinNanos()) {
      Crew.relax(idleNanos);
    } else {
      Waiter.sleepUninterruptibly(Waiter.sleepNanos(idleNanos));
    }
  }
}
