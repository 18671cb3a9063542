package dev.cubuf.internal.copy;

import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.queue.WorkFuture;
import dev.cubuf.internal.queue.WorkQueue;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ref.WeakReference;
import java.nio.channels.SeekableByteChannel;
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
  private final Map<Key, Position> positions = new HashMap<>();

  private int sweepAt = FEWEST_TO_SWEEP;

  /** By identity, since some channels compare their contents. */
  private static final class Key extends WeakReference<Object> {
    private final int hash;

    /** Null if reads and writes share a position. */
    private final @Nullable Direction direction;

    Key(Object stream, Direction direction) {
      super(stream);
      this.hash = System.identityHashCode(stream);
      this.direction = stream instanceof SeekableByteChannel ? null : direction;
    }

    @Override
    public int hashCode() {
      return hash;
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Key key && key.direction == direction && key.refersTo(get());
    }
  }

  /** The copies that go on from one another. Its lock keeps them in the queue's order. */
  private static final class Position {
    @Nullable Link last;
  }

  private static final class Link {
    final WorkFuture future;

    /**
     * Kept until it has succeeded, since a copy that is stopped says nothing of those before it.
     */
    volatile @Nullable Link earlier;

    volatile boolean hasRefused;

    Link(WorkFuture future) {
      this.future = future;
    }

    void follow(@Nullable Link last) {
      Link doubtful = last;
      while (doubtful != null && !doubtful.future.mayFailUnseen()) {
        doubtful = doubtful.unreported();
      }
      earlier = doubtful;
    }

    /** For one that has ended: the earlier copy that its outcome does not speak for. */
    private @Nullable Link unreported() {
      return hasRefused && !future.isStopRequested() ? null : earlier;
    }

    void requireEarlierWhole(String label) {
      Link before = earlier;
      if (before != null && !before.future.awaitSuccess()) {
        // So that a long run of refusals keeps no chain.
        before.earlier = before.unreported();
        hasRefused = true;
        throw new UncheckedIOException(
            new IOException(
                "An earlier copy of this "
                    + label
                    + " failed or was stopped, so this one would start at the wrong byte"));
      }
      earlier = null;
    }
  }

  public WorkFuture queue(WorkQueue queue, StreamSide side, Direction direction, Region region) {
    Match.require(side, direction, region);
    Position position = positionOf(new Key(side.stream, direction));
    return Router.withFuture(
        queue,
        future -> {
          Link link = new Link(future);
          QueuedTransfer transfer =
              new QueuedTransfer(queue, side, direction, region, future) {
                @Override
                protected long submit(long token) {
                  synchronized (position) {
                    link.follow(position.last);
                    long sequence = super.submit(token);
                    position.last = link;
                    return sequence;
                  }
                }
              };
          transfer.precondition = () -> link.requireEarlierWhole(side.label());
          return transfer;
        });
  }

  private synchronized Position positionOf(Key key) {
    if (positions.size() >= sweepAt) {
      positions.keySet().removeIf(it -> it.refersTo(null));
      sweepAt = FEWEST_TO_SWEEP + 2 * positions.size();
    }
    return positions.computeIfAbsent(key, unused -> new Position());
  }
}
