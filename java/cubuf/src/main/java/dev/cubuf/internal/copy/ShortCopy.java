package dev.cubuf.internal.copy;

import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.internal.jni.Kinds;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Cursor;
import dev.cubuf.internal.jni.Native.ReachCode;
import dev.cubuf.internal.jvm.Telemetry;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.WorkQueue;
import java.util.function.LongBinaryOperator;

/** Java's part in the short way for a small copy: native code calls back with its one piece. */
public final class ShortCopy implements LongBinaryOperator {
  /** Native code takes no more, so asking would be wasted. */
  private static final int MOST_BYTES = 128 << 10;

  private final HostSide side;
  private final Direction direction;

  private ShortCopy(HostSide side, Direction direction) {
    this.side = side;
    this.direction = direction;
  }

  private static boolean suits(HostSide side) {
    return side.byteSize() <= MOST_BYTES
        && side.reach() != ReachCode.SYSTEM_CALLS
        && side.viewedRegion() == null;
  }

  /** Returns false, having changed nothing, if the copy needs a {@link Transfer}. */
  static boolean attempt(HostSide side, Direction direction, Region region) {
    if (!suits(side) || Kinds.isPageLocked(region.allocation.kind)) {
      return false;
    }
    region.requireUsable();
    Telemetry.Span span =
        Telemetry.copy(side.label(), direction == Direction.UPLOAD, side.byteSize());
    long pending;
    try {
      pending =
          Native.copyShort(
              region.wire(),
              direction.code,
              side.reach(),
              Match.conversion(side, direction, region),
              new ShortCopy(side, direction));
    } catch (CudaOutOfMemoryException e) {
      // A transfer makes room.
      return false;
    }
    Region.keepAlive(region);
    if (pending == Native.NOT_QUEUED) {
      return false;
    }
    if (direction == Direction.DOWNLOAD && pending != Native.NONE) {
      repeatSlowDownload(side, region, pending);
    } else {
      Waiter.awaitPending(pending, Waiter.FOREVER);
      span.finish();
    }
    return true;
  }

  /** A transfer can sleep. The first attempt must end too, since it holds the memory. */
  private static void repeatSlowDownload(HostSide target, Region source, long firstAttempt) {
    try {
      Router.transfer(target, Direction.DOWNLOAD, source);
    } catch (Throwable e) {
      Native.releasePending(firstAttempt);
      throw e;
    }
    Waiter.awaitPending(firstAttempt, Waiter.FOREVER);
  }

  /**
   * Queues a copy of arrays on a stream that is the caller's alone, and returns a handle for {@link
   * Native#releaseShort}. {@link Native#NONE} means that the copy is left to the {@link Router}.
   * Like any queued copy of a driver's, it makes no JFR event.
   */
  public static long queue(WorkQueue queue, HostSide side, Direction direction, Region region) {
    if (!suits(side) || InPlaceSide.orSame(side) instanceof InPlaceSide) {
      return Native.NONE;
    }
    return Native.queueShort(
        queue.handle, region.wire(), direction.code, side.reach(), new ShortCopy(side, direction));
  }

  /** Ends a queued download, once a wait for its stream has thrown nothing. */
  public static void drain(long queued, HostSide target) {
    Native.drainShort(queued, new ShortCopy(target, Direction.DOWNLOAD));
  }

  @Override
  public long applyAsLong(long address, long method) {
    Piece piece = new Piece();
    piece.cursor[Cursor.ADDRESS] = address;
    piece.cursor[Cursor.BYTES] = side.byteSize();
    piece.cursor[Cursor.METHOD] = method;
    side.open();
    side.move(piece, direction);
    return 0;
  }
}
