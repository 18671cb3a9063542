package dev.cubuf;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A copy between host data and page-locked memory, which needs no device. */
final class DirectCopy extends PieceCopy {
  private static final int PIECE_BYTES = 256 << 10;

  private final Region region;
  private final long pieces;

  DirectCopy(HostData data, Region region, boolean up) {
    super(data, region, up, region.byteSize(), threadsFor(data, region, up));
    this.region = region;
    this.pieces = (byteSize + PIECE_BYTES - 1) / PIECE_BYTES;
    allowed = pieces;
  }

  @Override
  long advance() {
    return Math.min(byteSize, finishedPieces() * PIECE_BYTES);
  }

  @Override
  void copy(long piece) {
    long at = piece * PIECE_BYTES;
    int bytes = (int) Math.min(PIECE_BYTES, byteSize - at);
    if (!up && region.allocation.kind == MemoryKind.WRITE_COMBINED) {
      readWithStreamingLoads(at, bytes);
    } else if (up) {
      data.readInto(window(at, bytes), at);
    } else {
      data.writeFrom(window(at, bytes), at);
    }
  }

  private ByteBuffer window(long at, int bytes) {
    ByteBuffer registered = region.allocation.registered;
    ByteBuffer window =
        registered != null
            ? registered.slice((int) (region.offset + at), bytes)
            : Native.window(region.allocation.handle(), region.offset + at, bytes);
    return window.order(ByteOrder.nativeOrder());
  }

  private void readWithStreamingLoads(long at, int bytes) {
    long[] wire = region.wire();
    Scratch.inSteps(
        bytes,
        (scratch, offset) -> {
          Native.copyOnCpu(wire, at + offset, scratch, false);
          data.writeFrom(scratch, at + offset);
        });
  }
}
