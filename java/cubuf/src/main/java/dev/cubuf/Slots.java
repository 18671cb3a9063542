package dev.cubuf;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Semaphore;

/** The pinned staging memory: at most 128 MiB for the process, made slot by slot on first use. */
final class Slots {
  static final int SLOT_BYTES = 4 << 20;
  private static final int COUNT = 32;

  /** Only a copy's first slot may come from these, so that large copies leave room for others. */
  private static final int RESERVED = 3;

  private static final Semaphore AVAILABLE = new Semaphore(COUNT, true);

  /** Longest unused first: the bus writes slowly to lines that a core's cache still holds. */
  private static final Deque<Slot> IDLE = new ArrayDeque<>();

  private static int made;

  private Slots() {}

  record Slot(int index, ByteBuffer bytes, int numaNode) {
    ByteBuffer part(int offset, int byteSize) {
      return bytes.slice(offset, byteSize).order(ByteOrder.nativeOrder());
    }
  }

  /** Waits for one slot, and adds up to {@code wanted} in all as far as they are free. */
  static List<Slot> take(int wanted, int numaNode) {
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
    return redeem(permits, numaNode);
  }

  /** Does not wait. */
  static List<Slot> takeAllOrNone(int wanted, int numaNode) {
    boolean free =
        AVAILABLE.availablePermits() >= wanted + RESERVED && AVAILABLE.tryAcquire(wanted);
    return free ? redeem(wanted, numaNode) : List.of();
  }

  private static List<Slot> redeem(int permits, int numaNode) {
    List<Slot> slots = List.of();
    try {
      slots = new ArrayList<>(permits);
      while (slots.size() < permits) {
        slots.add(next(numaNode));
      }
      return slots;
    } catch (RuntimeException | Error e) {
      AVAILABLE.release(permits - slots.size());
      giveBack(slots);
      throw e;
    }
  }

  private static synchronized Slot next(int numaNode) {
    for (Iterator<Slot> idle = IDLE.iterator(); idle.hasNext(); ) {
      Slot slot = idle.next();
      if (slot.numaNode == numaNode || made == COUNT) {
        idle.remove();
        return slot;
      }
    }
    Slot slot = new Slot(made, Native.slot(made, SLOT_BYTES, numaNode), numaNode);
    made++;
    return slot;
  }

  static void giveBack(List<Slot> slots) {
    synchronized (Slots.class) {
      slots.forEach(IDLE::addLast);
    }
    AVAILABLE.release(slots.size());
  }

  static synchronized long reservedBytes() {
    return (long) made * SLOT_BYTES;
  }
}
