package dev.cubuf;

import java.nio.ByteBuffer;

/** How a piece moves between host data and a slot, as far as the CPU's caches go. */
enum Route {
  /** A bulk copy, or a system call. */
  PLAIN,

  /** A bulk copy after a prefetch, which keeps more loads in flight than the copy itself would. */
  PREFETCHED,

  /** The C library's copy, which overwrites whole lines without reading them first. */
  NATIVE,

  /** Past the caches, so that the target is not read first and the bus finds it in no core. */
  STREAMED;

  /** A smaller download is left in the caches, for the code that is about to read it. */
  private static final int LEAST_TO_STREAM_DOWN = 4 << 20;

  /** For a copy with a ring of its own. */
  static Route of(HostData data, boolean up) {
    if (data.prefersLargePieces()) {
      return PLAIN;
    }
    if (up) {
      return STREAMED;
    }
    if (data.byteSize() >= LEAST_TO_STREAM_DOWN && data.streamsInOneStep()) {
      return STREAMED;
    }
    if (data.copiesNatively()) {
      return NATIVE;
    }
    return data.canPrefetch() ? PREFETCHED : PLAIN;
  }

  void move(HostData data, ByteBuffer piece, long at, boolean up) {
    if (this == PREFETCHED && up) {
      data.prefetchToRead(piece, at);
    } else if (this == PREFETCHED) {
      data.prefetchToWrite(at, piece.capacity());
    }
    if (this == STREAMED && up) {
      data.streamInto(piece, at);
    } else if (this == STREAMED) {
      data.streamFrom(piece, at);
    } else if (this == NATIVE) {
      data.copyNativelyFrom(piece, at);
    } else if (up) {
      data.readInto(piece, at);
    } else {
      data.writeFrom(piece, at);
    }
  }
}
