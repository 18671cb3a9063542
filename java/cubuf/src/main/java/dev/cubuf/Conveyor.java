package dev.cubuf;

import java.nio.ByteBuffer;
import java.util.List;

/**
 * The slots and the hidden stream of a {@link Ring}, and the chunks that are on their way. Chunks
 * are numbered from the first that it carried. One thread at a time sends them.
 */
final class Conveyor implements AutoCloseable {
  final Lane lane;

  private final List<Slots.Slot> slots;
  private final Ring ring;
  private final long[] sequences;
  private long sent;

  /** Takes over the slots, also if it throws. */
  Conveyor(Device device, List<Slots.Slot> slots, Ring ring) {
    try {
      this.slots = slots;
      this.ring = ring;
      this.sequences = new long[ring.depth()];
      this.lane = new Lane(device);
    } catch (RuntimeException | Error e) {
      Slots.giveBack(slots);
      throw e;
    }
  }

  long sent() {
    return sent;
  }

  ByteBuffer part(long chunk, int offset, int bytes) {
    int place = placeOf(chunk);
    return slots.get(ring.slotAt(place)).part(ring.slotOffsetAt(place) + offset, bytes);
  }

  /** Queues the next chunk. Only a watched one can be seen to land before those after it have. */
  void send(long[] region, long at, int bytes, boolean up, boolean watched) {
    int place = placeOf(sent);
    Slots.Slot slot = slots.get(ring.slotAt(place));
    sequences[place] = lane.stage(region, at, slot, ring.slotOffsetAt(place), bytes, up, watched);
    sent++;
  }

  /** Only for a chunk whose place has not been used again. */
  boolean hasLanded(long chunk) {
    return lane.hasPassed(sequences[placeOf(chunk)]);
  }

  private int placeOf(long chunk) {
    return (int) (chunk % sequences.length);
  }

  @Override
  public void close() {
    try {
      lane.close();
    } finally {
      Slots.giveBack(slots);
    }
  }
}
