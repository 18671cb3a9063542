package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Kinds;
import java.util.List;

/**
 * One device's closed memory whose views were revoked. Revoking does not stop native code that has
 * kept a view's address, so the memory is reused as late as is affordable, oldest first.
 */
final class Quarantine {
  private static final long MOST_BYTES = 256L << 20;

  /** Bounds the number of buffers, each of which keeps some Java heap. */
  private static final long LEAST_WEIGHT = 4096;

  private final Ledger ledger;
  private final LifetimeList waiting = new LifetimeList();
  private final long[] bytes = new long[Kinds.ALL.size()];
  private long weight;
  private long mostWeight = MOST_BYTES;

  Quarantine(Ledger ledger) {
    this.ledger = ledger;
  }

  /** Takes over from the ledger, and from the lifetime the duty to free it. */
  synchronized void add(Lifetime lifetime) {
    ledger.remove(lifetime);
    waiting.add(lifetime);
    count(lifetime, 1);
    if (lifetime.byteSize > mostWeight) {
      // In its turn it would take all the others with it.
      free(lifetime);
    }
    shrinkTo(mostWeight);
  }

  synchronized long bytes(MemoryKind kind) {
    return bytes[Kinds.code(kind)];
  }

  /** Frees the oldest of these kinds, until that makes {@code wanted} bytes or none is left. */
  synchronized void release(List<MemoryKind> kinds, long wanted) {
    long freed = 0;
    Lifetime next = waiting.oldest();
    while (next != null && freed < wanted) {
      Lifetime each = next;
      next = each.newer;
      if (kinds.contains(each.kind)) {
        freed += each.byteSize;
        free(each);
      }
    }
  }

  synchronized void releaseAll() {
    shrinkTo(0);
  }

  /** Keeps nothing from now on. */
  synchronized void close() {
    mostWeight = 0;
    shrinkTo(0);
  }

  private void shrinkTo(long kept) {
    for (Lifetime each = waiting.oldest(); each != null && weight > kept; each = waiting.oldest()) {
      free(each);
    }
  }

  private void free(Lifetime lifetime) {
    LifetimeList.unlink(lifetime);
    count(lifetime, -1);
    lifetime.free();
  }

  private void count(Lifetime lifetime, int sign) {
    bytes[Kinds.code(lifetime.kind)] += sign * lifetime.byteSize;
    weight += sign * Math.max(lifetime.byteSize, LEAST_WEIGHT);
  }
}
