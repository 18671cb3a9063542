package dev.cubuf;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** The short way for a small copy that need not wait: one chunk, no task and no other thread. */
final class SmallCopy {
  private static final int MOST_BYTES = Slots.SLOT_BYTES / Integer.SIZE;

  private static final int LEAST_TO_STREAM = 32 << 10;

  /** A bit for each part of the one slot that these copies share. */
  private static final AtomicInteger FREE_PARTS = new AtomicInteger(-1);

  private static volatile Slots.@Nullable Slot shared;

  private SmallCopy() {}

  /** Returns false, having changed nothing, if the copy must go the general way. */
  static boolean attempt(HostData data, Region region, boolean up) {
    long byteSize = region.byteSize();
    if (byteSize == 0
        || byteSize > MOST_BYTES
        || region.allocation.kind.isPageLocked()
        || data.prefersLargePieces()
        || data.viewedRegion() != null
        // An upload reads its source before it learns whether it has to wait.
        || (up && QueuedTask.anyUnfinished())) {
      return false;
    }
    ActionScope.refuseWaiting();
    region.allocation.requireUsable();
    Slots.Slot slot = slot(region);
    int part = pick(FREE_PARTS.getAndUpdate(free -> free - pick(free, up)), up);
    if (part == 0) {
      return false;
    }
    try {
      return copy(data, region, up, slot, Integer.numberOfTrailingZeros(part) * MOST_BYTES);
    } finally {
      FREE_PARTS.addAndGet(part);
      Region.keepAlive(region);
    }
  }

  /** The directions keep apart, because streaming is slow onto lines that a download has read. */
  private static int pick(int free, boolean up) {
    return up ? Integer.lowestOneBit(free) : Integer.highestOneBit(free);
  }

  private static boolean copy(
      HostData data, Region region, boolean up, Slots.Slot slot, int offset) {
    Telemetry.Span span = Telemetry.copy(data, up);
    data.open();
    ByteBuffer staged = slot.part(offset, (int) region.byteSize());
    if (up && staged.capacity() >= LEAST_TO_STREAM) {
      data.streamInto(staged, 0);
    } else if (up) {
      data.readInto(staged, 0);
    }
    data.raiseFault();
    Device device = region.device();
    LongUnaryOperator queue =
        lane ->
            Shortage.trimmingIfRefused(
                device, () -> Native.stageAlone(lane, region.wire(), slot.index(), offset, up));
    if (!device.lanes.run(queue, false)) {
      return false;
    }
    if (!up) {
      data.writeFrom(staged, 0);
      data.raiseFault();
    }
    span.finish();
    return true;
  }

  private static Slots.Slot slot(Region region) {
    Slots.Slot slot = shared;
    if (slot != null) {
      return slot;
    }
    List<Slots.Slot> taken = Slots.take(1, region.device().numaNode());
    synchronized (SmallCopy.class) {
      slot = shared;
      if (slot == null) {
        shared = taken.get(0);
        return taken.get(0);
      }
    }
    Slots.giveBack(taken);
    return slot;
  }
}
