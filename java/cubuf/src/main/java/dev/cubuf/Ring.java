package dev.cubuf;

/**
 * How a {@link StagedCopy} is cut up: into chunks, of which {@code depth} are in slots at a time,
 * and each chunk into pieces for the threads.
 *
 * <p>The bus is three times slower on lines that are in a core's own cache, and the cores are much
 * slower on lines that have left the shared cache. So a ring is a little larger than what the
 * threads' own caches hold, and no more.
 */
record Ring(int threads, int chunkBytes, int depth) {
  private static final int PAGE_BYTES = 4096;

  // Each chunk costs the bus some microseconds, but it idles during the first or the last one.
  private static final int LEAST_CHUNK_BYTES = 256 << 10;
  private static final int FEWEST_CHUNKS = 8;
  private static final int CHUNK_BYTES_PER_THREAD = 512 << 10;

  private static final int LEAST_PIECE_BYTES = 16 << 10;
  private static final int LEAST_PIECE_BYTES_FOR_TWO = 64 << 10;
  private static final int MOST_PIECE_BYTES = 128 << 10;
  private static final int LARGE_PIECE_BYTES = 512 << 10;
  private static final int FEWEST_PIECES = 8;

  /** For a core with 2 MiB of its own, half of which the host data takes. */
  private static final int BYTES_PER_THREAD = (4 << 20) / 3;

  private static final int MOST_SLOTS = 12;
  private static final int LEAST_DEPTH = 4;

  /** More threads than this would only wait for the bus. */
  private static final int ONE_STEP_THREADS = 12;

  static Ring of(HostData data, Region region, boolean up, Route route) {
    int threads = PieceCopy.threadsFor(data, region, up);
    if (route == Route.STREAMED && data.streamsInOneStep()) {
      threads = Math.min(threads, ONE_STEP_THREADS);
    }
    long most = Long.highestOneBit((long) Math.max(2, threads) * CHUNK_BYTES_PER_THREAD);
    int chunkBytes = chunkBytes(region, (int) Math.min(Slots.SLOT_BYTES, most));
    // Streamed host data takes no room in a core's cache, and a streamed ring is in none.
    int share = route != Route.STREAMED ? BYTES_PER_THREAD : up ? 0 : 2 * BYTES_PER_THREAD;
    long bytes = Math.min((long) threads * share, MOST_SLOTS * Slots.SLOT_BYTES);
    long least = Math.max(LEAST_DEPTH, Slots.SLOT_BYTES / stride(chunkBytes));
    long depth = Math.max(least, divideUp(bytes, chunkBytes));
    long chunks = divideUp(region.byteSize(), chunkBytes);
    return new Ring(threads, chunkBytes, (int) Math.min(depth, chunks));
  }

  Ring withDepth(int places) {
    return new Ring(threads, chunkBytes, places);
  }

  /** This ring in fewer slots. Smaller chunks keep it deep enough to overlap. */
  Ring within(int slots, Region region) {
    if (slots >= slots()) {
      return this;
    }
    int smaller = chunkBytes(region, Math.min(chunkBytes, slots * Slots.SLOT_BYTES / LEAST_DEPTH));
    long places = (long) slots * (Slots.SLOT_BYTES / stride(smaller));
    long chunks = divideUp(region.byteSize(), smaller);
    return new Ring(threads, smaller, (int) Math.min(places, chunks));
  }

  /** A multiple of every element size and, where rows are short, of a row. */
  private static int chunkBytes(Region region, int most) {
    long share = Long.highestOneBit(region.byteSize() / FEWEST_CHUNKS);
    // A copy of one such chunk is still worth cutting, so that the CPU and the bus overlap.
    long least = region.byteSize() > LEAST_CHUNK_BYTES ? LEAST_CHUNK_BYTES : LEAST_CHUNK_BYTES / 2;
    long size = Math.min(most, Math.max(least, share));
    if (region.byteSize() <= size) {
      return (int) region.byteSize();
    }
    long rowBytes = region.hasRows ? region.shape.rowBytes() : Long.MAX_VALUE;
    if (rowBytes > size / Long.BYTES) {
      return (int) size / Long.BYTES * Long.BYTES;
    }
    long wholeRows = rowBytes * Long.BYTES;
    return (int) (size / wholeRows * wholeRows);
  }

  int pieceBytes(HostData data, Route route) {
    if (data.prefersLargePieces()) {
      return LARGE_PIECE_BYTES;
    }
    if (route == Route.PREFETCHED && threads <= 2) {
      // The caller does half of the work or more, and polls the driver after each of its pieces.
      int half = Integer.highestOneBit(chunkBytes / 2);
      return Math.max(LEAST_PIECE_BYTES_FOR_TWO, Math.min(LARGE_PIECE_BYTES, half));
    }
    if (threads == 1 || (threads == 2 && route == Route.NATIVE)) {
      return MOST_PIECE_BYTES;
    }
    return Math.max(
        threads == 2 ? LEAST_PIECE_BYTES_FOR_TWO : LEAST_PIECE_BYTES,
        Math.min(MOST_PIECE_BYTES, Integer.highestOneBit(chunkBytes / FEWEST_PIECES)));
  }

  int slots() {
    return (int) divideUp(depth, chunksPerSlot());
  }

  /** A ring of several slots takes them whole, because it may have to be cut to fit fewer. */
  int bytesPerSlot() {
    return slots() == 1 ? depth * stride(chunkBytes) : Slots.SLOT_BYTES;
  }

  int slotAt(int place) {
    return place / chunksPerSlot();
  }

  int slotOffsetAt(int place) {
    return place % chunksPerSlot() * stride(chunkBytes);
  }

  private int chunksPerSlot() {
    return Slots.SLOT_BYTES / stride(chunkBytes);
  }

  private static int stride(int chunkBytes) {
    return (int) divideUp(chunkBytes, PAGE_BYTES) * PAGE_BYTES;
  }

  static long divideUp(long dividend, long divisor) {
    return (dividend + divisor - 1) / divisor;
  }
}
