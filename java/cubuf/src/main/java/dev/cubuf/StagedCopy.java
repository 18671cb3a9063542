package dev.cubuf;

import static dev.cubuf.Ring.divideUp;

import java.util.List;
import java.util.concurrent.atomic.AtomicIntegerArray;

/**
 * A copy between host data and device memory through a ring of pinned chunks. Threads fill or drain
 * the pieces of some chunks while others cross the bus. Only the caller talks to the driver.
 */
final class StagedCopy extends PieceCopy {
  /**
   * A range of a copy, whose last {@code streamedChunks} are streamed whatever the route. On a
   * {@code shared} conveyor, other uploads may come before and after it.
   */
  record Leg(long start, long byteSize, Route route, int streamedChunks, boolean shared) {}

  private final long[] wire;
  private final Leg leg;
  private final Conveyor conveyor;

  /** The conveyor's number for this copy's first chunk. */
  private final long base;

  private final int chunkBytes;
  private final int depth;
  private final long chunks;
  private final int pieceBytes;
  private final int piecesPerChunk;
  private final long pieces;

  /** By place in the ring. */
  private final AtomicIntegerArray piecesDone;

  // Counts of chunks: done by the CPU, handed to the driver, and across the bus. The last starts
  // below zero if an earlier leg's chunks are still on their way.
  private long copied;
  private long sent;
  private long landed;
  private final long landedAtFirst;

  StagedCopy(HostData data, Region region, boolean up, Ring ring, Conveyor conveyor, Leg leg) {
    super(data, region, up, leg.byteSize, ring.threads());
    this.wire = region.wire();
    this.leg = leg;
    this.conveyor = conveyor;
    this.base = conveyor.sent();
    this.chunkBytes = ring.chunkBytes();
    this.chunks = divideUp(byteSize, chunkBytes);
    this.depth = ring.depth();
    this.pieceBytes = ring.pieceBytes(data, leg.route);
    this.piecesPerChunk = (int) divideUp(chunkBytes, pieceBytes);
    this.pieces = (chunks - 1) * piecesPerChunk + piecesIn(chunks - 1);
    this.piecesDone = new AtomicIntegerArray(depth);
    this.landed = -Math.min(base, depth);
    noteLandings();
    this.landedAtFirst = landed;
  }

  static void run(HostData data, Region region, boolean up) {
    Device device = region.device();
    if (up && device.sharedRing.upload(data, region)) {
      return;
    }
    Route route = Route.of(data, up);
    Ring wanted = Ring.of(data, region, up, route);
    Leg whole = new Leg(0, region.byteSize(), route, 0, false);
    int asked = Math.min(wanted.slots(), Slots.fairShare(Crew.copiesUnderWay() + 1));
    List<Slots.Slot> slots = Slots.take(asked, wanted.bytesPerSlot(), device.numaNode());
    Ring ring = wanted.within(slots.size(), region);
    try (Conveyor conveyor = new Conveyor(device, slots, ring)) {
      new StagedCopy(data, region, up, ring, conveyor, whole).complete();
    }
  }

  /** About how much has crossed the bus since this leg began, an earlier leg's end included. */
  long bytesLanded() {
    return (landed - landedAtFirst) * chunkBytes;
  }

  private int bytesIn(long chunk) {
    return (int) Math.min(chunkBytes, byteSize - chunk * chunkBytes);
  }

  private int piecesIn(long chunk) {
    return (int) divideUp(bytesIn(chunk), pieceBytes);
  }

  private int placeOf(long chunk) {
    return (int) (chunk % depth);
  }

  @Override
  long advance() {
    while (copied < chunks && piecesDone.get(placeOf(copied)) == piecesIn(copied)) {
      piecesDone.set(placeOf(copied++), 0);
    }
    for (long ready = up ? copied : Math.min(chunks, copied + depth); sent < ready; sent++) {
      conveyor.send(wire, leg.start + sent * chunkBytes, bytesIn(sent), up, needsOwnFence(sent));
    }
    noteLandings();
    long open = Math.min(pieces, (up ? landed + depth : landed) * piecesPerChunk);
    if (open != allowed) {
      allowed = open;
    }
    // The conveyor's user waits for the last uploads.
    return Math.min(byteSize, (up ? sent : copied) * chunkBytes);
  }

  private void noteLandings() {
    while (landed < sent && (!up || needsOwnFence(landed)) && conveyor.hasLanded(base + landed)) {
      landed++;
    }
  }

  /** An upload's chunk is watched only if its place may be needed again. */
  private boolean needsOwnFence(long chunk) {
    return leg.shared || chunk + (up ? depth : 1) < chunks;
  }

  @Override
  void copy(long piece) {
    long chunk = piece / piecesPerChunk;
    int within = (int) (piece % piecesPerChunk) * pieceBytes;
    int bytes = Math.min(pieceBytes, bytesIn(chunk) - within);
    long at = leg.start + chunk * chunkBytes + within;
    Route route = chunk < chunks - leg.streamedChunks ? leg.route : Route.STREAMED;
    route.move(data, conveyor.part(base + chunk, within, bytes), at, up);
  }

  @Override
  void copied(long piece) {
    piecesDone.incrementAndGet(placeOf(piece / piecesPerChunk));
  }
}
