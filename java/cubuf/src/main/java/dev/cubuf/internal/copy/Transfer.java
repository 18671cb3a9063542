package dev.cubuf.internal.copy;

import dev.cubuf.CudaInterruptedException;
import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Cursor;
import dev.cubuf.internal.jvm.Daemons;
import dev.cubuf.internal.jvm.Telemetry;
import dev.cubuf.internal.jvm.Throwables;
import dev.cubuf.internal.memory.Allocator;
import dev.cubuf.internal.memory.Heap;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.RoomBySpilling;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.QueuedTask;
import dev.cubuf.internal.queue.WorkFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Java's part in a native transfer: one thread leads it, {@link CopyThreads} help, and each moves
 * the pieces that it is handed. Native code owns the slots, the order and the memory.
 */
final class Transfer {
  private static final long PROGRESS_STEP_BYTES = 16 << 20;

  /** Longer than a full ring takes on the bus. After it, the leader sleeps. */
  private static final long PATIENCE_NANOS = 1_000_000;

  /** A copy that is moving ends soon by itself, and is of more use whole. */
  private static final long STALL_TO_INTERRUPT_NANOS = 100_000_000;

  /** Waking a thread that waits takes 1% of a copy of 256 MiB, so that begins this early. */
  private static final long LAST_PART_BYTES = 48 << 20;

  private static final long HELPER_SPIN_NANOS = 10_000;

  /** Helpers that slept through each hiccup would leave the bus idle while they woke. */
  private static final long STARVED_NANOS = 5_000_000;

  /** A nap for each upload that is before it in line: a small part of a turn. */
  private static final long NAP_NANOS = 50_000;

  final Heap heap;
  final AtomicInteger helpers = new AtomicInteger();

  /** How many should work on it now, the leader included. 0 out of its turn, and once over. */
  volatile int wantedThreads;

  volatile boolean isOver;

  private final HostSide side;
  private final Direction direction;
  private final int threads;
  private final long handle;
  private final @Nullable WorkFuture future;
  private final Piece piece = new Piece();
  private volatile @Nullable Throwable helperFailure;
  private boolean hasStarted;

  /** Takes its place in program order. {@link #end} must follow. */
  Transfer(
      long stream,
      long token,
      HostSide side,
      Direction direction,
      Region region,
      @Nullable WorkFuture future) {
    this.future = future;
    this.heap = region.heap();
    this.side = side;
    this.direction = direction;
    this.threads = CopyThreads.worthHaving(side, direction, heap.copyThreads);
    Region view = side.viewedRegion();
    int conversion = Match.conversion(side, direction, region);
    this.handle =
        side instanceof RelaySide relay
            ? Native.queueRelay(
                stream, token, relay.source().wire(), region.wire(), conversion, threads)
            : Native.queueTransfer(
                stream,
                token,
                region.wire(),
                direction.code,
                side.reach(),
                view == null ? new long[0] : view.wire(),
                conversion,
                threads);
    Region.keepAlive(region);
  }

  long sequence() {
    return Native.sequenceOf(handle);
  }

  /** If its turn has come, puts the first of it on the bus, and returns true. */
  boolean startIfReady() {
    hasStarted = Native.startTransferIfReady(handle);
    return hasStarted;
  }

  /**
   * Waits for its turn, and moves every byte. However this ends, no thread touches the side
   * afterwards.
   */
  void run() {
    if (!hasStarted && !start(0)) {
      new Waiter(Waiter.FOREVER).until(this::start);
    }
    Telemetry.Span span;
    try {
      span =
          side instanceof RelaySide
              ? Telemetry.NOTHING
              : Telemetry.copy(side.label(), direction == Direction.UPLOAD, side.byteSize());
      if (future != null) {
        side.queuedAs(future);
      }
      side.open();
      // Between two regions the bus may do it all, as the first step will tell.
      want(side instanceof RelaySide ? 1 : threads);
      lead();
    } catch (ArithmeticException e) {
      abandon();
      throw side.renumber(e);
    } catch (Throwable e) {
      abandon();
      throw e;
    } finally {
      isOver = true;
      want(0);
      CopyThreads.noteEnd(side.byteSize());
    }
    side.complete();
    side.reportProgress(side.byteSize());
    span.finish();
  }

  private void want(int count) {
    int before = wantedThreads;
    if (threads == 1 || count == before) {
      return;
    }
    wantedThreads = count;
    if (before == 0) {
      CopyThreads.add(this);
    } else if (count == 0) {
      CopyThreads.remove(this);
    }
  }

  private boolean start(long spinNanos) {
    try {
      return Native.startTransfer(handle, spinNanos);
    } catch (CudaOutOfMemoryException e) {
      Allocator.freeCaches(heap);
      if (side instanceof RelaySide relay) {
        Allocator.freeCaches(relay.source().heap());
      }
      return RoomBySpilling.whileCardIsFull(
              heap, () -> Native.startTransfer(handle, spinNanos) ? 1 : 0)
          != 0;
    }
  }

  private void lead() {
    long patience = Math.min(PATIENCE_NANOS, Waiter.spinNanos());
    long spin = threads > 1 ? Math.min(patience, CopyThreads.LINGER_NANOS) : patience;
    long reported = 0;
    long moved = 0;
    Waiter stall = null;
    while (Native.lead(handle, stall == null ? spin : 0, piece.cursor)) {
      Throwable failure = helperFailure;
      if (failure != null) {
        throw Throwables.unchecked(failure);
      }
      if (future != null && future.isStopRequested()) {
        throw new QueuedTask.Stopped();
      }
      want((int) piece.cursor[Cursor.THREADS]);
      if (piece.bytes() > 0) {
        stall = null;
        CopyThreads.recruitUnlessAnyIsComing(this);
        side.move(piece, direction);
        piece.noteCached();
      } else if (piece.cursor[Cursor.THREADS] == 0
          && piece.displaceSome(/* isCopyThread= */ false)) {
        // Its turn is over, and it will soon sleep while the next upload reuses the slots.
        stall = null;
      } else if (piece.cursor[Cursor.WAITS_FOR] > 0) {
        stall = null;
        Daemons.pause(piece.cursor[Cursor.WAITS_FOR] * NAP_NANOS);
      } else if (piece.cursor[Cursor.MOVED] != moved) {
        stall = null;
      } else {
        stall = stall == null ? Waiter.uninterruptible() : stall;
        if (stall.waitedNanos() >= STALL_TO_INTERRUPT_NANOS
            && Thread.currentThread().isInterrupted()) {
          throw new CudaInterruptedException();
        }
        if (stall.waitedNanos() < patience - spin) {
          yieldCore();
        } else {
          stall.pause();
        }
      }
      moved = piece.cursor[Cursor.MOVED];
      if (future != null
          && side instanceof RelaySide
          && moved > 0
          && side.byteSize() - moved <= LAST_PART_BYTES) {
        future.expectEndSoon();
      }
      if (moved - reported >= PROGRESS_STEP_BYTES && moved < side.byteSize()) {
        reported = moved;
        side.reportProgress(moved);
      }
    }
  }

  /**
   * A woken thread is often put on a busy core, where it may be holding the piece that all wait
   * for.
   */
  @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on the scheduler.
  private static void yieldCore() {
    Thread.yield();
  }

  /** Allocates nothing before every piece is back, since a full heap may be the cause. */
  private void abandon() {
    Native.stopTransfer(handle);
    try {
      // This ends a helper's wait for a slow file.
      side.close();
    } catch (RuntimeException | Error e) {
      // The copy is already throwing its first failure.
    }
    awaitStop();
  }

  private void awaitStop() {
    for (long start = System.nanoTime(); !Native.stopTransfer(handle); ) {
      Waiter.sleepAfter(System.nanoTime() - start);
    }
  }

  /**
   * Moves pieces on a copy thread. Returns false if none has come for a while, or one has failed.
   */
  boolean help(Piece own) {
    boolean isPieceWhole = false;
    boolean isStarved = false;
    try {
      Native.beginHelping(handle);
      boolean notesStalls = Crowding.concerns(side);
      long now = System.nanoTime();
      for (long lastPiece = now; !isStarved && !CopyThreads.leaveIfSurplus(this); ) {
        long began = now;
        if (Native.help(HELPER_SPIN_NANOS, own.cursor)) {
          CopyThreads.recruit(this);
          side.move(own, direction);
          own.noteCached();
          now = System.nanoTime();
          lastPiece = now;
        } else {
          long idle = System.nanoTime() - lastPiece;
          isStarved = idle > STARVED_NANOS;
          if (idle > CopyThreads.LINGER_NANOS) {
            yieldCore();
          }
          now = System.nanoTime();
        }
        if (notesStalls) {
          CopyThreads.CROWDING.noteStep(began, now);
        }
      }
      isPieceWhole = true;
    } catch (Throwable e) {
      helperFailure = helperFailure == null ? e : helperFailure;
    } finally {
      Native.endHelping(isPieceWhole);
    }
    if (isPieceWhole && !isStarved) {
      return true;
    }
    helpers.decrementAndGet();
    return false;
  }

  /** Lets later work go on, once nothing of this is on the bus. Returns the failure's id. */
  long end(@Nullable Throwable failure) {
    if (failure != null && hasStarted) {
      // One that began early may have failed before it ran.
      awaitStop();
    }
    return Native.endTransfer(handle, failure, failure instanceof QueuedTask.Stopped);
  }
}
