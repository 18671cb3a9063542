package dev.cubuf.internal.copy;

import dev.cubuf.internal.memory.Access;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.queue.QueuedTask;
import dev.cubuf.internal.queue.WorkFuture;
import dev.cubuf.internal.queue.WorkQueue;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A transfer that takes its turn on a stream. */
class QueuedTransfer extends QueuedTask {
  @Nullable Runnable precondition;

  private final long stream;
  private final HostSide side;
  private final Direction direction;
  private final Region region;
  private final @Nullable WorkFuture future;
  private @Nullable Transfer transfer;

  QueuedTransfer(
      WorkQueue queue,
      HostSide side,
      Direction direction,
      Region region,
      @Nullable WorkFuture future) {
    super(queue, held(side, region), future);
    this.stream = queue.handle;
    this.side = side;
    this.direction = direction;
    this.region = region;
    this.future = future;
  }

  /** Their views stay usable until the copy is done. */
  private static List<Access> held(HostSide side, Region region) {
    Region other = side instanceof RelaySide relay ? relay.source() : side.viewedRegion();
    List<Access> held = new ArrayList<>(2);
    region.parts().forEach(part -> held.add(Access.read(part)));
    if (other != null) {
      other.parts().forEach(part -> held.add(Access.read(part)));
    }
    return held;
  }

  @Override
  protected long submit(long token) {
    transfer = new Transfer(stream, token, side, direction, region, future);
    return transfer.sequence();
  }

  @Override
  protected boolean startEarly() {
    return precondition == null
        && side instanceof RelaySide
        && Objects.requireNonNull(transfer).startIfReady();
  }

  @Override
  protected void work() {
    if (precondition != null) {
      precondition.run();
    }
    Objects.requireNonNull(transfer).run();
  }

  @Override
  protected long finish(long turn, @Nullable Throwable failure) {
    return Objects.requireNonNull(transfer).end(failure);
  }
}
