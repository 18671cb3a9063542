package dev.cubuf.internal.copy;

import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.queue.WorkFuture;
import dev.cubuf.internal.queue.WorkQueue;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One queue's copies of I/O streams and channels. Each goes on where the last ended, so one that is
 * cut short fails those that were queued after it before a caller had seen that.
 */
public final class StreamCopies {
  private static final int FEWEST_TO_SWEEP = 16;

  /** Under this object's lock. */
  private final Map<Key, WorkFuture> lastCopies = new HashMap<>();

  private int sweepAt = FEWEST_TO_SWEEP;

  /** By identity, since some channels compare their contents. */
  private static final class Key extends WeakReference<Object> {
    private final int hash;

    Key(Object stream) {
      super(stream);
      hash = System.identityHashCode(stream);
    }

    @Override
    public int hashCode() {
      return hash;
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Key key && key.hash == hash && key.refersTo(get());
    }
  }

  public WorkFuture queue(WorkQueue queue, StreamSide side, Direction direction, Region region) {
    Key key = new Key(side.stream);
    WorkFuture last = unseenCopy(key);
    Runnable precondition = last == null ? null : () -> requireWhole(last, side);
    WorkFuture copy = Router.queueCopy(queue, side, direction, region, precondition);
    remember(key, copy);
    return copy;
  }

  private synchronized @Nullable WorkFuture unseenCopy(Key key) {
    WorkFuture last = lastCopies.get(key);
    return last != null && last.mayFailUnseen() ? last : null;
  }

  private synchronized void remember(Key key, WorkFuture copy) {
    lastCopies.put(key, copy);
    if (lastCopies.size() >= sweepAt) {
      lastCopies
          .entrySet()
          .removeIf(it -> it.getKey().refersTo(null) || !it.getValue().mayFailUnseen());
      sweepAt = FEWEST_TO_SWEEP + 2 * lastCopies.size();
    }
  }

  private static void requireWhole(WorkFuture last, StreamSide side) {
    if (!last.awaitSuccess()) {
      throw new UncheckedIOException(
          new IOException(
              "An earlier copy of this "
                  + side.label()
                  + " failed or was stopped, so this one would start at the wrong byte"));
    }
  }
}
