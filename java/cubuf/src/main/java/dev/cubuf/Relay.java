package dev.cubuf;

import java.util.List;

/** Copies between two devices that cannot reach each other, pipelined through one pinned slot. */
final class Relay {
  private static final int DEPTH = 4;
  private static final int CHUNK_BYTES = Slots.SLOT_BYTES / DEPTH;

  private Relay() {}

  @SuppressWarnings("ArrayRecordComponent")
  private record End(Lane lane, long[] region, boolean up) {}

  static void run(Region source, Region target) {
    List<Slots.Slot> slots = Slots.take(1, source.device().numaNode());
    try (Lane down = new Lane(source.device());
        Lane up = new Lane(target.device())) {
      pipe(
          new End(down, source.wire(), false),
          new End(up, target.wire(), true),
          slots.get(0),
          source.byteSize());
    } finally {
      Slots.giveBack(slots);
    }
  }

  private static void pipe(End down, End up, Slots.Slot slot, long byteSize) {
    long chunks = (byteSize + CHUNK_BYTES - 1) / CHUNK_BYTES;
    long[] downloaded = new long[DEPTH];
    long[] uploaded = new long[DEPTH];
    for (long step = 0; step <= chunks; step++) {
      if (step < chunks) {
        int place = (int) (step % DEPTH);
        up.lane.await(uploaded[place]);
        downloaded[place] = send(down, slot, step, byteSize);
      }
      if (step > 0) {
        int place = (int) ((step - 1) % DEPTH);
        down.lane.await(downloaded[place]);
        uploaded[place] = send(up, slot, step - 1, byteSize);
      }
    }
  }

  private static long send(End end, Slots.Slot slot, long chunk, long byteSize) {
    long at = chunk * CHUNK_BYTES;
    int bytes = (int) Math.min(CHUNK_BYTES, byteSize - at);
    return end.lane.stage(
        end.region, at, slot, (int) (chunk % DEPTH) * CHUNK_BYTES, bytes, end.up, true);
  }
}
