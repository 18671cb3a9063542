package dev.cubuf;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The one ring through which a device's largest uploads go, in turns of a few milliseconds.
 *
 * <p>Streamed chunks pass through main memory, whose traffic slows the bus's own reads. It is
 * faster to leave them in the shared cache. That needs a ring that fits there, and chunks that are
 * sent only after later ones have pushed them out of the cores' own caches. Uploads with a ring
 * each would have neither.
 */
final class SharedRing {
  private static final int DEPTH = 6;

  /** Nothing pushes the last chunks out of the cores' caches, so they are streamed. */
  private static final int TAIL_CHUNKS = 4;

  private static final int CHUNKS_PER_TURN = 32;
  private static final long LEAST_BYTES = (long) CHUNKS_PER_TURN * Slots.SLOT_BYTES;

  /** Narrower rows take a second step on the device. */
  private static final int LEAST_ROW_BYTES = 512;

  /** With fewer, uploads do better side by side, each with its caller's core. */
  private static final int LEAST_THREADS = 12;

  private static final long LANDING_POLL_NANOS = 100_000;

  private final Turns turns = new Turns();

  /** The uploads that have a turn to finish. */
  private final AtomicInteger unfinished = new AtomicInteger();

  // Guarded by the turn.
  private final RouteTrials trials = new RouteTrials();

  // Guarded by this. The conveyor is there while it has users.
  private @Nullable Conveyor conveyor;
  private int users;

  /** Returns false, having changed nothing, if the upload must have a ring of its own. */
  boolean upload(HostData data, Region region) {
    if (region.byteSize() < LEAST_BYTES || !data.canPrefetch() || mightHoldUpOthers(data, region)) {
      return false;
    }
    Ring ring = Ring.of(data, region, true, Route.PREFETCHED).withDepth(DEPTH);
    Conveyor joined = ring.threads() < LEAST_THREADS ? null : join(region.device(), ring);
    if (joined == null) {
      return false;
    }
    try {
      takeTurns(data, region, ring, joined);
    } finally {
      leave(joined);
    }
    return true;
  }

  /**
   * A turn must not wait for a disk, for a carrier thread, or for room on the GPU to run a kernel.
   */
  private static boolean mightHoldUpOthers(HostData data, Region region) {
    return !data.isInMemory()
        || Waiter.isVirtualThread()
        || region.transposeBytes != 0
        || (region.hasRows && region.shape.rowBytes() < LEAST_ROW_BYTES);
  }

  private void takeTurns(HostData data, Region region, Ring ring, Conveyor joined) {
    long turnBytes = (long) CHUNKS_PER_TURN * ring.chunkBytes();
    long lastQueued = 0;
    unfinished.incrementAndGet();
    try {
      for (long start = 0, left = region.byteSize(); left > 0; left = region.byteSize() - start) {
        long bytes = left < 2 * turnBytes ? left : turnBytes;
        turns.take();
        try {
          int tail = bytes == left && unfinished.get() == 1 ? TAIL_CHUNKS : 0;
          StagedCopy.Leg leg = new StagedCopy.Leg(start, bytes, trials.next(), tail, true);
          timeTurn(new StagedCopy(data, region, true, ring, joined, leg), joined.lane);
          lastQueued = joined.lane.lastQueued();
        } finally {
          turns.end();
        }
        start += bytes;
      }
    } finally {
      unfinished.decrementAndGet();
      // The region is held only until this returns.
      awaitLanding(joined.lane, lastQueued);
    }
  }

  /** While others upload, spinning would take a core from the copy threads or the next in line. */
  private void awaitLanding(Lane lane, long sequence) {
    while (unfinished.get() > 0 && !lane.hasPassed(sequence)) {
      Waiter.sleepUninterruptibly(LANDING_POLL_NANOS);
    }
    lane.await(sequence);
  }

  private void timeTurn(StagedCopy copy, Lane lane) {
    long began = System.nanoTime();
    try {
      copy.complete();
      trials.record((double) copy.bytesLanded() / (System.nanoTime() - began));
    } catch (RuntimeException | Error e) {
      // The region is about to be let go, and a chunk queued in part would be refilled by the next
      // user.
      lane.await(lane.lastQueued());
      throw e;
    }
  }

  /** Every user's chunks take a slot each, so the first one's ring has the places of them all. */
  private synchronized @Nullable Conveyor join(Device device, Ring ring) {
    if (conveyor == null) {
      List<Slots.Slot> slots = Slots.takeAllOrNone(DEPTH, device.numaNode());
      if (slots.isEmpty()) {
        return null;
      }
      conveyor = new Conveyor(device, slots, ring);
    }
    users++;
    return conveyor;
  }

  private void leave(Conveyor joined) {
    synchronized (this) {
      if (--users > 0) {
        return;
      }
      conveyor = null;
    }
    joined.close();
  }
}
