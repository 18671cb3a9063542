package dev.cubuf.internal.copy;

import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.internal.jni.Kinds;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jvm.ArrayCalls;
import dev.cubuf.internal.jvm.DirectBuffers;
import dev.cubuf.internal.jvm.Telemetry;
import dev.cubuf.internal.memory.Access;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Allocator;
import dev.cubuf.internal.memory.Heap;
import dev.cubuf.internal.memory.Holds;
import dev.cubuf.internal.memory.Preload;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.WorkFuture;
import dev.cubuf.internal.queue.WorkQueue;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Chooses how each copy and fill is done, blocking or queued: by one driver call wherever a device
 * reaches both sides, and otherwise by a {@link Transfer}.
 */
public final class Router {
  /** About a millisecond on the bus. */
  private static final long MOST_TO_OUTWAIT = 64 << 20;

  private Router() {}

  /** See {@link Preload}. */
  public static void preload() {
    Preload.initialize(
        ArrayCalls.class,
        CopyThreads.class,
        DirectBuffers.class,
        Direction.class,
        InPlaceSide.class,
        Match.class,
        Piece.class,
        TemporaryFiles.class,
        WorkFuture.class);
    Element.BYTE.wrap(new byte[0]);
  }

  public static void upload(HostSide source, Region target) {
    copy(source, Direction.UPLOAD, target);
  }

  public static void download(Region source, HostSide target) {
    copy(target, Direction.DOWNLOAD, source);
  }

  private static void copy(HostSide given, Direction direction, Region region) {
    Match.require(given, direction, region);
    while (true) {
      HostSide side = InPlaceSide.orSame(given);
      try {
        route(side, direction, region);
        return;
      } catch (IllegalStateException e) {
        if (!InPlaceSide.wasClosedMeanwhile(side)) {
          throw e;
        }
      }
    }
  }

  private static void route(HostSide side, Direction direction, Region region) {
    ClosedWork closed = side.closedWork();
    if (closed != null) {
      region.requireUsable();
      closed.await();
    }
    Region view = viewForDriver(side, direction, region);
    if (view == null) {
      ActionScope.refuseWaiting();
      if (!ShortCopy.attempt(side, direction, region)) {
        transfer(side, direction, region);
      }
    } else if (direction == Direction.UPLOAD) {
      copyView(side, view, region);
    } else {
      copyView(side, region, view);
    }
  }

  /** The view is the caller's again afterwards, so none of this copy may be left on the device. */
  private static void copyView(HostSide side, Region source, Region target) {
    ActionScope.refuseWaiting();
    source.requireUsable();
    target.requireUsable();
    Telemetry.Span span = Telemetry.copy("buffer", true, source.byteSize());
    // A transfer's leader spins, and an array is registered to spare the CPU.
    boolean isLong = source.byteSize() > MOST_TO_OUTWAIT && !(side instanceof InPlaceSide);
    long pending =
        isLong || Native.hasWork(source.wire()) || Native.hasWork(target.wire())
            ? Native.NOT_QUEUED
            : beginCopy(source, target);
    if (pending == Native.NOT_QUEUED) {
      Transfer relay = begin(new RelaySide(source), Direction.UPLOAD, target);
      InPlaceSide.markQueued(side);
      complete(relay);
    } else {
      InPlaceSide.markQueued(side);
      Waiter.outwait(pending);
    }
    span.finish();
  }

  private static long beginCopy(Region source, Region target) {
    int conversion = Match.conversion(source.storedAs, target.storedAs);
    long pending =
        Allocator.trimmingIfRefused(
            deviceDoing(source, target),
            () -> Native.copyNow(source.wire(), target.wire(), conversion));
    Region.keepAlive(source);
    Region.keepAlive(target);
    return pending;
  }

  public static void copy(Region source, Region target) {
    Match.require(source, target);
    ActionScope.refuseWaiting();
    source.requireUsable();
    target.requireUsable();
    Telemetry.Span span = Telemetry.copy("buffer", true, source.byteSize());
    long pending = beginCopy(source, target);
    if (pending == Native.NOT_QUEUED) {
      transfer(new RelaySide(source), Direction.UPLOAD, target);
    } else {
      Waiter.awaitPending(pending, Waiter.FOREVER);
    }
    span.finish();
  }

  public static void fill(Region target, long bits, Element element) {
    PatternSide pattern = Match.pattern(target, bits, element);
    ActionScope.refuseWaiting();
    target.requireUsable();
    long pending =
        Allocator.trimmingIfRefused(
            target.heap(), () -> Native.fillNow(target.wire(), pattern.word, pattern.valueBytes));
    Region.keepAlive(target);
    if (pending == Native.NOT_QUEUED) {
      transfer(pattern, Direction.UPLOAD, target);
    } else {
      Waiter.awaitPending(pending, Waiter.FOREVER);
    }
  }

  @SuppressWarnings("try")
  static void transfer(HostSide side, Direction direction, Region region) {
    region.requireUsable();
    Region view = side instanceof InPlaceSide ? null : side.viewedRegion();
    // Native code holds the memory, but a view must also not be revoked.
    try (Holds unused = view == null ? null : new Holds(List.of(Access.read(view)))) {
      Transfer transfer = begin(side, direction, region);
      InPlaceSide.markQueued(side);
      complete(transfer);
    }
  }

  private static Transfer begin(HostSide side, Direction direction, Region region) {
    try {
      return new Transfer(Native.NONE, Native.NONE, side, direction, region, null);
    } catch (CudaOutOfMemoryException e) {
      Allocator.freeCaches(region.heap());
      return new Transfer(Native.NONE, Native.NONE, side, direction, region, null);
    }
  }

  private static void complete(Transfer transfer) {
    try {
      transfer.run();
    } catch (Throwable e) {
      Native.tell(transfer.end(e), Native.CALLER_WITNESS);
      throw e;
    }
    transfer.end(null);
  }

  /** The copy fails with what {@code precondition} throws at its turn, before it moves a byte. */
  public static WorkFuture queueCopy(
      WorkQueue queue,
      HostSide given,
      Direction direction,
      Region region,
      @Nullable Runnable precondition) {
    Match.require(given, direction, region);
    while (true) {
      HostSide side = InPlaceSide.orSame(given);
      try {
        return queueTransfer(queue, side, direction, region, precondition);
      } catch (IllegalStateException e) {
        if (!InPlaceSide.wasClosedMeanwhile(side)) {
          throw e;
        }
      }
    }
  }

  private static WorkFuture queueTransfer(
      WorkQueue queue,
      HostSide side,
      Direction direction,
      Region region,
      @Nullable Runnable precondition) {
    Region view = viewForDriver(side, direction, region);
    if (side.isConfined()) {
      throw new IllegalArgumentException(
          "The buffer is confined to this thread; use a shared arena, or a blocking copy");
    }
    boolean isViewSource = direction == Direction.UPLOAD;
    ClosedWork closed = side.closedWork();
    return withFuture(
        queue,
        done -> {
          QueuedTransfer transfer =
              view == null
                  ? new QueuedTransfer(queue, side, direction, region, done)
                  : new QueuedTransfer(
                      queue,
                      new RelaySide(isViewSource ? view : region),
                      Direction.UPLOAD,
                      isViewSource ? region : view,
                      done);
          transfer.precondition = closed == null ? precondition : closed.before(precondition, done);
          return transfer;
        });
  }

  static WorkFuture withFuture(WorkQueue queue, Function<WorkFuture, QueuedTransfer> maker) {
    WorkFuture done = queue.newFuture();
    try {
      maker.apply(done).queue();
      return done;
    } catch (RuntimeException | Error e) {
      done.abandon();
      throw e;
    }
  }

  public static void queueCopy(WorkQueue queue, Region source, Region target) {
    Match.require(source, target);
    queue.requireOpen();
    long sequence = queueOnDriver(queue, source, target);
    if (sequence == Native.NOT_QUEUED) {
      new QueuedTransfer(queue, new RelaySide(source), Direction.UPLOAD, target, null).queue();
    } else {
      queue.throttle(sequence);
    }
    Region.keepAlive(source);
    Region.keepAlive(target);
  }

  private static long queueOnDriver(WorkQueue queue, Region source, Region target) {
    if (!source.isLinear() || !target.isLinear() || source.byteSize() != target.byteSize()) {
      int conversion = Match.conversion(source.storedAs, target.storedAs);
      return Allocator.trimmingIfRefused(
          queue.heap, () -> Native.copy(queue.handle, source.wire(), target.wire(), conversion));
    }
    return Native.copyLinear(
        queue.handle,
        source.allocation.handle(),
        source.offset,
        target.allocation.handle(),
        target.offset,
        source.byteSize());
  }

  public static void queueFill(WorkQueue queue, Region target, long bits, Element element) {
    PatternSide pattern = Match.pattern(target, bits, element);
    queue.requireOpen();
    long sequence =
        Allocator.trimmingIfRefused(
            queue.heap,
            () -> Native.fill(queue.handle, target.wire(), pattern.word, pattern.valueBytes));
    if (sequence == Native.NOT_QUEUED) {
      new QueuedTransfer(queue, pattern, Direction.UPLOAD, target, null).queue();
    } else {
      queue.throttle(sequence);
    }
    Region.keepAlive(target);
  }

  /** The memory behind the host side, if a driver can use it as it is. */
  private static @Nullable Region viewForDriver(HostSide side, Direction direction, Region region) {
    boolean needsCpu =
        side.swapsBytes() || Match.conversion(side, direction, region) != Match.UNCONVERTED;
    Region view = needsCpu ? null : side.viewedRegion();
    return view != null && view.byteSize() == side.byteSize() ? view : null;
  }

  /** The device that will need a stream or scratch memory for a copy. */
  private static Heap deviceDoing(Region source, Region target) {
    boolean isSource = source.transposeBytes != 0 || Kinds.isPageLocked(target.allocation.kind);
    return (isSource ? source : target).heap();
  }
}
