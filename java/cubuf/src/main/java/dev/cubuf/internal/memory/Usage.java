package dev.cubuf.internal.memory;

import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Kinds;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Account;
import dev.cubuf.internal.jni.Native.DirectionCode;
import dev.cubuf.internal.jni.Native.Spilled;
import java.util.function.ToLongBiFunction;

/** A device's memory accounts at one moment. */
public final class Usage {
  public final long stagingBytes = Native.stagingBytes();
  public final long leakedBuffers;
  public final long forcedCollections;
  public final long bytesUploaded;
  public final long bytesDownloaded;
  public final long bytesAway;
  public final long bytesSpilled;
  public final long bytesRestored;
  public final long allocationWaits;
  public final long allocationWaitNanos;

  private final long[] accounts;
  private final long[] withheld = new long[Kinds.ALL.size()];

  Usage(Heap heap) {
    accounts = Native.usage(heap.handle);
    for (MemoryKind kind : Kinds.ALL) {
      withheld[Kinds.code(kind)] =
          heap.ledger.reachableBytes(kind) + heap.ledger.quarantine.bytes(kind);
    }
    leakedBuffers = heap.ledger.leakCount();
    forcedCollections = heap.ledger.collections.count();
    bytesUploaded = Native.bytesCopied(heap.handle, DirectionCode.UPLOAD);
    bytesDownloaded = Native.bytesCopied(heap.handle, DirectionCode.DOWNLOAD);
    long[] spilled = Native.spilled(heap.handle);
    bytesAway = spilled[Spilled.AWAY];
    bytesSpilled = spilled[Spilled.COPIED_OUT];
    bytesRestored = spilled[Spilled.COPIED_BACK];
    allocationWaits = heap.allocationWaits.get();
    allocationWaitNanos = heap.allocationWaitNanos.get();
  }

  private long get(MemoryKind kind, int field) {
    return accounts[Kinds.code(kind) * Account.LENGTH + field];
  }

  public long inUse(MemoryKind kind) {
    return get(kind, Account.IN_USE);
  }

  public long peak(MemoryKind kind) {
    return get(kind, Account.PEAK);
  }

  public long reserved(MemoryKind kind) {
    return get(kind, Account.RESERVED);
  }

  public long limit(MemoryKind kind) {
    return get(kind, Account.LIMIT);
  }

  public long withheld(MemoryKind kind) {
    return withheld[Kinds.code(kind)];
  }

  /** The closed buffers that queued work still holds. */
  long awaitingWork(MemoryKind kind) {
    return get(kind, Account.AWAITING_WORK);
  }

  public long total(ToLongBiFunction<Usage, MemoryKind> each) {
    return Kinds.ALL.stream().mapToLong(kind -> each.applyAsLong(this, kind)).sum();
  }

  boolean isReleasing() {
    return isFreeing() || isAnyAboveZero(Account.AWAITING_WORK);
  }

  boolean isFreeing() {
    return isAnyAboveZero(Account.IN_TRANSIT);
  }

  boolean isFreeing(MemoryKind kind) {
    return get(kind, Account.IN_TRANSIT) > 0;
  }

  private boolean isAnyAboveZero(int field) {
    for (int at = field; at < accounts.length; at += Account.LENGTH) {
      if (accounts[at] > 0) {
        return true;
      }
    }
    return false;
  }
}
