package dev.cubuf;

import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.Ticket;
import dev.cubuf.internal.memory.Waiter;

/** Makes a device spill as a refused allocation would, with no limit for other threads to hit. */
public final class Pressure {
  private static final long PATIENCE_NANOS = 1_000_000;

  private Pressure() {}

  /** Withdraws the request if it is not met in a moment. */
  public static void spillOne(Device device) {
    long ticket = Native.makeRoom(device.open.heap.handle, Native.SpaceCode.DEVICE, 1, "", true);
    try {
      Ticket.await(ticket, new Waiter(PATIENCE_NANOS));
    } catch (CudaOutOfMemoryException nothingToSpill) {
      // Another thread has closed or spilled the last one.
    } finally {
      Ticket.release(ticket);
    }
  }
}
