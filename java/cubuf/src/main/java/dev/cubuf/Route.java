package dev.cubuf;

import java.nio.ByteBuffer;

/** How a piece moves between host data and a slot, as far as the CPU's caches go. */
enum Route {
  /** A bulk copy, for data that is in a cache already or that the operating system moves. */
  PLAIN,

  /** A bulk copy after a prefetch, which keeps more loads in flight than the copy itself would. */
  PREFETCHED,

  /** Past the caches, so that the target is not read first and the bus finds it in no core. */
  STREAMED;

  /** Data of this size is taken to be in no cache. */
  private static final int COLD_BYTES = 4 << 20;

  /** For a copy with a ring of its own. */
  static Route of(HostData data, boolean up) {
    if (data.prefersLargePieces()) {
      return PLAIN;
    }
    if (up) {
      return STREAMED;
    }
    if (data.byteSize() < COLD_BYTES) {
      return PLAIN;
    }
    if (data.streamsInOneStep()) {
      return STREAMED;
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
    } else if (up) {
      data.readInto(piece, at);
    } else {
      data.writeFrom(piece, at);
    }
  }
}
