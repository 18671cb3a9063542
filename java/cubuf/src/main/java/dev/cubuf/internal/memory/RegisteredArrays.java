package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jvm.Dispatcher;
import dev.cubuf.internal.jvm.HeldArray;
import java.lang.ref.WeakReference;
import java.util.IdentityHashMap;
import org.jspecify.annotations.Nullable;

/** The arrays that a driver has pinned, each held in place until it has let go of them. */
public final class RegisteredArrays {
  private static final WeakReference<Allocation> NO_BUFFER = new WeakReference<>(null);

  /** Under the lock of the class. Removing from it needs no heap. */
  private static final IdentityHashMap<Object, Entry> ENTRIES = new IdentityHashMap<>();

  private static volatile boolean hasAny;

  private RegisteredArrays() {}

  /** Registers the bytes with the two tokens, and returns the allocation's handle. */
  interface NativeCall {
    long register(long address, long whenIdle, long whenGone);
  }

  /** One registration, which is open, then closed, then idle, and then gone. */
  public static final class Entry {
    private final Object array;
    private final HeldArray held;

    /** Null while it is being made. Weak, so that a leak is found. */
    private volatile @Nullable WeakReference<Allocation> allocation;

    private volatile boolean isIdle;

    private Entry(Object array) {
      this.array = array;
      this.held = new HeldArray(array);
    }

    /** Null unless it is open. */
    public @Nullable Region region(long offset, long byteSize) {
      WeakReference<Allocation> reference = allocation;
      Allocation found = reference == null ? null : reference.get();
      return found == null || found.lifetime.isClosed()
          ? null
          : Region.linear(found, offset, byteSize);
    }

    public boolean isClosed() {
      return allocation != null && region(0, 0) == null;
    }

    /** Whether it is closed, and its work is done. */
    public boolean isIdle() {
      return isIdle;
    }
  }

  /** All that a copy pays while no array is registered. */
  public static boolean hasAny() {
    return hasAny;
  }

  public static boolean contains(Object array) {
    return hasAny && find(array) != null;
  }

  /** Whether the allocation is this array's registration. */
  public static boolean isOf(Object array, Allocation allocation) {
    Entry entry = find(array);
    WeakReference<Allocation> reference = entry == null ? null : entry.allocation;
    return reference != null && reference.refersTo(allocation);
  }

  /** Null too for one that is still being registered, and so can have no work. */
  public static synchronized @Nullable Entry find(Object array) {
    Entry entry = ENTRIES.get(array);
    return entry == null || entry.allocation == null ? null : entry;
  }

  static Region register(Heap heap, Object array, long byteSize, NativeCall nativeCall) {
    Entry entry = new Entry(array);
    ArrayViews views = new ArrayViews(entry.held, byteSize);
    if (!claim(entry)) {
      ActionScope.refuseWaiting();
      new Waiter(Waiter.FOREVER).until(spin -> claim(entry));
    }
    long handle = pin(entry, nativeCall);
    Region whole = null;
    try {
      whole = heap.adopt(handle, MemoryKind.PINNED, byteSize, null);
      whole.allocation.markAsArray(views);
      entry.allocation = new WeakReference<>(whole.allocation);
      return whole;
    } catch (RuntimeException | Error e) {
      entry.allocation = NO_BUFFER;
      if (whole != null) {
        whole.close();
      }
      throw e;
    }
  }

  /** Once this has returned, only native code's token lets the array go. */
  private static long pin(Entry entry, NativeCall nativeCall) {
    try {
      long address = entry.held.hold();
      return Dispatcher.schedule(
          () -> entry.isIdle = true,
          () -> forget(entry),
          (whenIdle, whenGone) -> nativeCall.register(address, whenIdle, whenGone));
    } catch (RuntimeException | Error e) {
      forget(entry);
      throw e;
    }
  }

  /** Returns false while a closed registration of the array is still the driver's. */
  private static synchronized boolean claim(Entry entry) {
    Entry earlier = ENTRIES.get(entry.array);
    if (earlier == null) {
      ENTRIES.put(entry.array, entry);
      hasAny = true;
    } else if (!earlier.isClosed()) {
      throw new IllegalArgumentException(
          "The array is already registered; use that buffer, which works with every device, or"
              + " close it first");
    }
    return earlier == null;
  }

  private static void forget(Entry entry) {
    entry.held.release();
    synchronized (RegisteredArrays.class) {
      if (ENTRIES.get(entry.array) == entry) {
        ENTRIES.remove(entry.array);
      }
      hasAny = !ENTRIES.isEmpty();
    }
  }
}
