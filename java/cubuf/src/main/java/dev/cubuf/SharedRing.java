package dev.cubuf;

import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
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

  /** With fewer, uploads do better side by side, each with its caller's core. */
  private static final int LEAST_THREADS = 12;

  private final ReentrantLock turn = new ReentrantLock(true);

  // Guarded by the turn.
  private final RouteTrials trials = new RouteTrials();

  // Guarded by this. The conveyor is there while it has users.
  private @Nullable Conveyor conveyor;
  private int users;

  /** Returns false, having changed nothing, if the upload must have a ring of its own. */
  boolean upload(HostData data, Region region) {
    // A turn must not wait for a disk.
    if (region.byteSize() < LEAST_BYTES || !data.isInMemory() || !data.canPrefetch()) {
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

  private void takeTurns(HostData data, Region region, Ring ring, Conveyor joined) {
    long turnBytes = (long) CHUNKS_PER_TURN * ring.chunkBytes();
    long lastQueued = 0;
    try {
      for (long start = 0, left = region.byteSize(); left > 0; left = region.byteSize() - start) {
        long bytes = left < 2 * turnBytes ? left : turnBytes;
        turn.lock();
        try {
          int tail = bytes == left && !turn.hasQueuedThreads() ? TAIL_CHUNKS : 0;
          StagedCopy.Leg leg = new StagedCopy.Leg(start, bytes, trials.next(), tail, true);
          timeTurn(new StagedCopy(data, region, true, ring, joined, leg), joined.lane);
          lastQueued = joined.lane.lastQueued();
        } finally {
          turn.unlock();
        }
        start += bytes;
      }
    } finally {
      // The region is held only until this returns.
      joined.lane.await(lastQueued);
    }
  }

  private void timeTurn(StagedCopy copy, Lane lane) {
    long began = System.nanoTime();
    try {
      copy.complete();
      trials.record((double) copy.bytesLanded() / (System.nanoTime() - began));
    } catch (RuntimeException | Error e) {
      // A chunk that was queued in part must not be read once the next user has refilled its slot.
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
