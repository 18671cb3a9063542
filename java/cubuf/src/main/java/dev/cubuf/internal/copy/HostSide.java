package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import dev.cubuf.internal.jni.Native.ReachCode;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.queue.WorkFuture;
import org.jspecify.annotations.Nullable;

/** The side of a copy that only Java can reach. Several threads move different pieces at once. */
public interface HostSide {
  long byteSize();

  /** What to call this in a message or a recording. */
  String label();

  /** Moves this side's bytes into the piece for an upload, and out of it for a download. */
  void move(Piece piece, Direction direction);

  /** One of the {@link ReachCode}s. */
  default int reach() {
    return ReachCode.BULK_MOVES;
  }

  /** Whether it is all in arrays, so that no piece waits for a disk. */
  default boolean isOnHeap() {
    return false;
  }

  /** Whether only the calling thread may touch it. */
  default boolean isConfined() {
    return false;
  }

  /** Whether its pieces must be moved in order, and so all by the leading thread. */
  default boolean isSequential() {
    return false;
  }

  /** The cubuf memory that this is a view of, if any. */
  default @Nullable Region viewedRegion() {
    return null;
  }

  /** Null if no closed registration of its bytes can still have work. */
  default @Nullable ClosedWork closedWork() {
    return null;
  }

  /** Is told a range of bytes of a primitive array. */
  interface ArrayVisitor {
    void visit(Object array, long offset, long byteSize);
  }

  /** Names the arrays that hold its bytes, in order, since any of them may be registered. */
  default void visitArrays(ArrayVisitor visitor) {}

  default boolean swapsBytes() {
    return false;
  }

  /** What its elements are to a copy that converts, or null if it is plain bytes. */
  default @Nullable ElementType elementType() {
    return null;
  }

  /** The size of an element, or 1 if it is plain bytes. */
  default int elementBytes() {
    return 1;
  }

  /** Called once its size is known to fit. */
  default void requireShape(Region region) {}

  /** Called on the leading thread before the first piece. */
  default void open() {}

  /** Called on the leading thread as the copy proceeds, and with the whole size at its end. */
  default void reportProgress(long bytes) {}

  /** Called before {@link #open} if the copy has a future, for a side whose steps can be long. */
  default void queuedAs(WorkFuture future) {}

  /** What to throw for an integer that does not fit, whose index counts from this side's start. */
  default ArithmeticException renumber(ArithmeticException misfit) {
    return misfit;
  }

  /** Called in place of {@link #close} once every piece has been moved. */
  default void complete() {
    close();
  }

  /** Called to cut short the pieces of a copy that has failed. */
  default void close() {}
}
