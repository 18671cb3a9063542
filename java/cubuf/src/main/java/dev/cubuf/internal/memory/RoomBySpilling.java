package dev.cubuf.internal.memory;

import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.internal.jni.Kinds;
import dev.cubuf.internal.jni.Native;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Has spillable buffers make room for one allocation, and keeps it free until {@link #release}. */
public final class RoomBySpilling {
  /** The caller may itself be the work that holds the only buffers that could leave. */
  private static final long FULL_CARD_PATIENCE_NANOS = 10_000_000_000L;

  private final Heap heap;
  private final Waiter waiter;
  private long ticket = Native.NONE;
  private @Nullable CudaOutOfMemoryException obstacle;

  RoomBySpilling(Heap heap, Waiter waiter) {
    this.heap = heap;
    this.waiter = waiter;
  }

  /** For a call that takes memory from the driver outside the limit, such as scratch memory. */
  public static long whileCardIsFull(Heap heap, LongSupplier nativeCall) {
    RoomBySpilling spilling = new RoomBySpilling(heap, new Waiter(FULL_CARD_PATIENCE_NANOS));
    try {
      while (true) {
        try {
          return nativeCall.getAsLong();
        } catch (CudaOutOfMemoryException e) {
          spilling.release();
          // Only cubuf's own refusals have a size.
          if (e.requestedBytes() > 0 || !spilling.make(e)) {
            throw e;
          }
        }
      }
    } finally {
      spilling.release();
    }
  }

  /** Returns whether another attempt is due. */
  boolean make(CudaOutOfMemoryException refusal) {
    if (ActionScope.isActive()) {
      return false;
    }
    CudaOutOfMemoryException earlier = obstacle;
    obstacle = null;
    ticket =
        Native.makeRoom(
            heap.handle,
            Kinds.code(refusal.kind()),
            refusal.requestedBytes(),
            refusal.operation(),
            /* maySpill= */ earlier == null);
    if (ticket == Native.NONE && earlier != null && earlier.kind() != refusal.kind()) {
      refusal.addSuppressed(earlier);
    }
    try {
      return ticket != Native.NONE && Ticket.await(ticket, waiter);
    } catch (CudaOutOfMemoryException e) {
      // Some buffers may have gone before that, or for another thread.
      obstacle = e;
      return true;
    }
  }

  void release() {
    Ticket.release(ticket);
    ticket = Native.NONE;
  }
}
