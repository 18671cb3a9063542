package dev.cubuf;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Semaphore;

/**
 * The pinned staging memory: at most 128 MiB for the process, made slot by slot on first use.
 *
 * <p>A download leaves its lines in the caches of the cores that drained it. There the bus is slow
 * to overwrite them, and so are an upload's streaming stores. So copies move on through the memory,
 * and come back to a line only when later ones have pushed it out.
 */
final class Slots {
  static final int SLOT_BYTES = 4 << 20;
  private static final int COUNT = 32;

  /** Only a copy's first slot may come from these, so that large copies leave room for others. */
  private static final int RESERVED = 3;

  /** This many are made on a node before any memory there is used twice. */
  private static final int ROTATION = 6;

  private static final Semaphore AVAILABLE = new Semaphore(COUNT, true);

  /** Longest unused first, each with the range that it was last taken for. */
  private static final Deque<Slot> IDLE = new ArrayDeque<>(COUNT);

  /** The node of each slot that has been made. */
  private static final List<Integer> NODES = new ArrayList<>(COUNT);

  private Slots() {}

  /** Its taker has all of it, but uses only the range from {@code start} to {@code end}. */
  record Slot(int index, ByteBuffer bytes, int numaNode, int start, int end) {
    /** The offset counts from {@code start}. */
    ByteBuffer part(int offset, int byteSize) {
      return bytes.slice(start + offset, byteSize).order(ByteOrder.nativeOrder());
    }

    private Slot range(int from, int byteSize) {
      return new Slot(index, bytes, numaNode, from, from + byteSize);
    }
  }

  /**
   * The most that one of so many copies should ask for. The bus takes a chunk from each in turn, so
   * one that is left with fewer slots, and hence smaller chunks, falls behind.
   */
  static int fairShare(int copies) {
    // Small copies keep one for good.
    return Math.max(1, (COUNT - RESERVED - 1) / copies);
  }

  /** Waits for one slot, and adds up to {@code wanted} in all as far as they are free. */
  static List<Slot> take(int wanted, int numaNode) {
    return take(wanted, SLOT_BYTES, numaNode);
  }

  /** Likewise, for a range of {@code bytesEach} in each, which must be whole pages. */
  static List<Slot> take(int wanted, int bytesEach, int numaNode) {
    if (AVAILABLE.hasQueuedThreads() || !AVAILABLE.tryAcquire()) {
      try {
        AVAILABLE.acquire();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CudaInterruptedException();
      }
    }
    int permits = 1;
    while (permits < wanted && AVAILABLE.availablePermits() > RESERVED && AVAILABLE.tryAcquire()) {
      permits++;
    }
    return redeem(permits, bytesEach, numaNode);
  }

  /** Does not wait. */
  static List<Slot> takeAllOrNone(int wanted, int numaNode) {
    boolean free =
        AVAILABLE.availablePermits() >= wanted + RESERVED && AVAILABLE.tryAcquire(wanted);
    return free ? redeem(wanted, SLOT_BYTES, numaNode) : List.of();
  }

  private static List<Slot> redeem(int permits, int bytesEach, int numaNode) {
    List<Slot> slots = List.of();
    try {
      slots = new ArrayList<>(permits);
      while (slots.size() < permits) {
        slots.add(next(bytesEach, numaNode));
      }
      return slots;
    } catch (RuntimeException | Error e) {
      AVAILABLE.release(permits - slots.size());
      giveBack(slots);
      throw e;
    }
  }

  private static synchronized Slot next(int byteSize, int numaNode) {
    for (Iterator<Slot> idle = IDLE.descendingIterator(); idle.hasNext(); ) {
      Slot slot = idle.next();
      if (slot.numaNode == numaNode && slot.end + byteSize <= SLOT_BYTES) {
        return claim(idle, slot.range(slot.end, byteSize));
      }
    }
    boolean allMade = NODES.size() == COUNT;
    if (allMade || Collections.frequency(NODES, numaNode) >= ROTATION) {
      for (Iterator<Slot> idle = IDLE.iterator(); idle.hasNext(); ) {
        Slot slot = idle.next();
        if (slot.numaNode == numaNode || allMade) {
          return claim(idle, slot.range(0, byteSize));
        }
      }
    }
    int index = NODES.size();
    Slot slot = new Slot(index, Native.slot(index, SLOT_BYTES, numaNode), numaNode, 0, byteSize);
    NODES.add(numaNode);
    return slot;
  }

  /** The range is made first, so that running out of heap cannot lose its slot. */
  private static Slot claim(Iterator<Slot> idle, Slot range) {
    idle.remove();
    return range;
  }

  static void giveBack(List<Slot> slots) {
    synchronized (Slots.class) {
      slots.forEach(IDLE::addLast);
    }
    AVAILABLE.release(slots.size());
  }

  static synchronized long reservedBytes() {
    return (long) NODES.size() * SLOT_BYTES;
  }
}
