package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jvm.Dispatcher;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.LongBinaryOperator;
import org.jspecify.annotations.Nullable;

/** The users' buffers that a driver has pinned, kept reachable until it has let go of them. */
public final class Registrations {
  /** Under the lock of the class. Removing from a concurrent map would need the heap. */
  private static final TreeMap<Long, Entry> BY_ADDRESS = new TreeMap<>();

  private Registrations() {}

  private static final class Entry {
    final ByteBuffer bytes;
    final Long address;
    volatile @Nullable Lifetime lifetime;

    /** Set if the driver has the bytes, but no buffer came of it. */
    volatile boolean orphaned;

    volatile boolean isIdle;

    Entry(ByteBuffer bytes, long address) {
      this.bytes = bytes;
      this.address = address;
    }
  }

  /** Waits for the closed registrations of these addresses, and so for their work, to be gone. */
  static void awaitClosed(long address, long byteSize) {
    if (!closedAt(address, byteSize).isEmpty()) {
      ActionScope.refuseWaiting();
      new Waiter(Waiter.FOREVER).until(spin -> closedAt(address, byteSize).isEmpty());
    }
  }

  /**
   * Tells when the registrations of these addresses that are closed now have no work left; null if
   * there is none. A later one does not count, since its work may be waiting for the caller.
   */
  public static @Nullable BooleanSupplier whenClosedAreIdle(long address, long byteSize) {
    List<Entry> closed = closedAt(address, byteSize);
    return closed.isEmpty() ? null : () -> closed.stream().allMatch(it -> it.isIdle);
  }

  private static synchronized List<Entry> closedAt(long address, long byteSize) {
    List<Entry> closed = new ArrayList<>();
    Entry entry = overlapping(address, byteSize);
    while (entry != null) {
      Lifetime lifetime = entry.lifetime;
      if (entry.orphaned
          || (lifetime != null && (lifetime.isClosed() || lifetime.refersTo(null)))) {
        closed.add(entry);
      }
      entry = overlapping(address, entry.address - address);
    }
    return closed;
  }

  private static @Nullable Entry overlapping(long address, long byteSize) {
    Map.Entry<Long, Entry> last = BY_ADDRESS.lowerEntry(address + byteSize);
    boolean overlaps =
        byteSize > 0 && last != null && last.getKey() + last.getValue().bytes.capacity() > address;
    return overlaps ? Objects.requireNonNull(last).getValue() : null;
  }

  /**
   * {@code nativeCall} registers the bytes with tokens for when they are idle and gone, and returns
   * the allocation's handle.
   */
  static Region register(Heap heap, ByteBuffer bytes, long address, LongBinaryOperator nativeCall) {
    Entry entry = new Entry(bytes, address);
    claim(entry);
    long handle;
    try {
      handle = Dispatcher.schedule(() -> entry.isIdle = true, () -> forget(entry), nativeCall);
    } catch (RuntimeException | Error e) {
      forget(entry);
      throw e;
    }
    Region whole = null;
    try {
      whole = heap.adopt(handle, MemoryKind.PINNED, bytes.capacity(), bytes);
      entry.lifetime = whole.allocation.lifetime;
      whole.allocation.lifetime.enterAddress(whole.allocation, address);
      return whole;
    } catch (RuntimeException | Error e) {
      entry.orphaned = true;
      if (whole != null) {
        whole.close();
      }
      throw e;
    }
  }

  private static synchronized void forget(Entry entry) {
    BY_ADDRESS.remove(entry.address, entry);
  }

  private static synchronized void claim(Entry entry) {
    int byteSize = entry.bytes.capacity();
    if (overlapping(entry.address, byteSize) != null) {
      throw overlapError(byteSize);
    }
    if (byteSize > 0) {
      BY_ADDRESS.put(entry.address, entry);
    }
  }

  static IllegalArgumentException overlapError(long byteSize) {
    return new IllegalArgumentException(
        "These "
            + byteSize
            + " bytes overlap memory that is already registered, or is cubuf's own");
  }
}
