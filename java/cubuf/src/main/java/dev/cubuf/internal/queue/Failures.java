package dev.cubuf.internal.queue;

import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jvm.Throwables;
import dev.cubuf.internal.memory.Heap;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Some failures of queued work as one exception, and the way to say that a caller has had it. */
public final class Failures {
  private static final int MOST_SUPPRESSED = 16;

  public final Throwable thrown;

  private final long firstId;
  private final Runnable tell;

  private Failures(Throwable thrown, long firstId, Runnable tell) {
    this.firstId = firstId;
    this.thrown = thrown;
    this.tell = tell;
  }

  /** The first, with some of the later ones suppressed in it. Null if there is none. */
  @SuppressWarnings("ReferenceEquality")
  static @Nullable Failures of(long[] ids, Runnable tell) {
    Throwable first = null;
    for (int i = 0; i < ids.length && (first == null || i <= MOST_SUPPRESSED); i++) {
      Throwable each = Native.exceptionOf(ids[i]);
      if (first == null) {
        first = each;
      } else if (each != null && each != first && !List.of(first.getSuppressed()).contains(each)) {
        first.addSuppressed(each);
      }
    }
    return first == null ? null : new Failures(first, ids[0], tell);
  }

  static Failures ofTask(Throwable thrown, long id, long witness) {
    return new Failures(thrown, id, () -> Native.tell(id, witness));
  }

  /**
   * What no caller had been told of at that moment. Raising it leaves it for its own stream too.
   */
  public static @Nullable Failures unseen(Heap heap, long since) {
    long[] ids = Native.unseenFailures(heap.handle, since);
    return of(
        ids,
        () -> {
          for (long id : ids) {
            Native.tell(id, Native.DEVICE_WITNESS);
          }
        });
  }

  public static void raise(@Nullable Failures failures) {
    if (failures != null) {
      RuntimeException unchecked =
          failures.thrown instanceof Error ? null : Throwables.unchecked(failures.thrown);
      failures.tell();
      throw unchecked != null ? unchecked : Throwables.unchecked(failures.thrown);
    }
  }

  boolean isUnseen() {
    return Native.isUnseen(firstId);
  }

  void tell() {
    tell.run();
  }
}
