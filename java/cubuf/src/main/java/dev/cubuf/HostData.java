package dev.cubuf;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The side of a copy that only the CPU can reach. Several threads move disjoint pieces at once.
 * Each piece is a direct buffer in native order that starts on an element and is used whole.
 */
interface HostData {
  long byteSize();

  void readInto(ByteBuffer piece, long at);

  void writeFrom(ByteBuffer piece, long at);

  /**
   * Like {@link #readInto}, but writes past the CPU's caches: the bus fetches a line from a core's
   * cache at a third of its usual speed.
   */
  default void streamInto(ByteBuffer piece, long at) {
    Scratch.streamInto(piece, (scratch, offset) -> readInto(scratch, at + offset));
  }

  /** Whether native code may touch the data, so that streaming needs no scratch memory. */
  default boolean streamsInOneStep() {
    return false;
  }

  /** Like {@link #writeFrom}, but past the CPU's caches. Only if {@link #streamsInOneStep}. */
  default void streamFrom(ByteBuffer piece, long at) {
    writeFrom(piece, at);
  }

  default boolean copiesNatively() {
    return false;
  }

  /** Like {@link #writeFrom}, but by the C library. Only if {@link #copiesNatively}. */
  default void copyNativelyFrom(ByteBuffer piece, long at) {
    writeFrom(piece, at);
  }

  /** Whether it is known that no access waits for a disk. */
  default boolean isInMemory() {
    return false;
  }

  default boolean canPrefetch() {
    return false;
  }

  /** Before {@link #readInto}, loads both of its sides. Only if {@link #canPrefetch}. */
  default void prefetchToRead(ByteBuffer piece, long at) {}

  /** Before {@link #writeFrom}, loads what it will overwrite. Only if {@link #canPrefetch}. */
  default void prefetchToWrite(long at, int bytes) {}

  /** Called after each piece, to throw what moving it has caused. */
  default void raiseFault() {}

  /** What to call this in a recording. */
  String label();

  /** The size of an element, or 1 if it is plain bytes. */
  default int elementBytes() {
    return 1;
  }

  default void requireFits(Region region) {
    if (byteSize() != region.byteSize()) {
      throw new IllegalArgumentException(
          "The "
              + label()
              + " has "
              + byteSize()
              + " bytes but the buffer has "
              + region.byteSize()
              + "; slice the buffer, or give a range");
    }
    if (region.transposeBytes != 0
        && elementBytes() != 1
        && elementBytes() != region.transposeBytes) {
      throw new IllegalArgumentException(
          "The table is transposed by "
              + region.transposeBytes
              + "-byte elements, but those of the "
              + label()
              + " have "
              + elementBytes());
    }
  }

  /** The cubuf memory that this is a view of, if any. */
  default @Nullable Region viewedRegion() {
    return null;
  }

  default boolean swapsBytes() {
    return false;
  }

  /** Whether only the calling thread may touch it. */
  default boolean isConfined() {
    return false;
  }

  /** Whether each piece costs a system call, so that larger ones are better. */
  default boolean prefersLargePieces() {
    return false;
  }

  /** Called on the copying thread before the first piece. */
  default void open() {}

  /** Called on the copying thread as the copy proceeds, and with the whole size at its end. */
  default void reportProgress(long bytes) {}

  /** Called after the last piece, also if the copy has failed. */
  default void close() {}
}
