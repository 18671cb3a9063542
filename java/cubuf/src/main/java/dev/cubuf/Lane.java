package dev.cubuf;

/** A hidden stream that moves bytes between slots and a device's regions. */
final class Lane implements AutoCloseable {
  private final Device device;
  private final long handle;

  Lane(Device device) {
    this.device = device;
    this.handle = device.lanes.take();
  }

  /** {@code more} says that other chunks may follow before this one is waited for. */
  long stage(
      long[] region,
      long at,
      Slots.Slot slot,
      int slotOffset,
      int byteSize,
      boolean up,
      boolean more) {
    int offset = slot.start() + slotOffset;
    return Shortage.trimmingIfRefused(
        device, () -> Native.stage(handle, region, at, slot.index(), offset, byteSize, up, more));
  }

  boolean hasPassed(long sequence) {
    return Native.hasPassed(handle, sequence, 0);
  }

  long lastQueued() {
    return Native.lastQueued(handle);
  }

  void await(long sequence) {
    Waiter.uninterruptible().awaitFence(handle, sequence);
  }

  /** Waits out what is still under way, because the slots are about to be reused. */
  @Override
  public void close() {
    try {
      Lanes.finish(handle, lastQueued(), false);
    } finally {
      device.lanes.giveBack(handle, true);
    }
  }
}
