package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.RegisteredArrays;
import dev.cubuf.internal.memory.RegisteredArrays.Entry;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A side with registered arrays in it, for one copy. It is a view of the open registrations, and so
 * is ordered on them. The closed ones take no new work, so the copy waits for what they still have.
 */
final class InPlaceSide implements HostSide {
  private final HostSide arrays;
  private final List<Entry> open = new ArrayList<>();
  private final List<Entry> closed = new ArrayList<>();
  private final List<Region> pieces = new ArrayList<>();
  private @Nullable Region viewed;
  private boolean isQueued;

  private InPlaceSide(HostSide arrays) {
    this.arrays = arrays;
  }

  /** Returns the side itself if none of its arrays is registered. */
  static HostSide orSame(HostSide side) {
    if (!RegisteredArrays.hasAny()) {
      return side;
    }
    InPlaceSide found = new InPlaceSide(side);
    side.visitArrays(found::add);
    return found.open.isEmpty() && found.closed.isEmpty() ? side : found;
  }

  private void add(Object array, long offset, long byteSize) {
    Entry entry = byteSize == 0 ? null : RegisteredArrays.find(array);
    if (entry == null || entry.isIdle()) {
      return;
    }
    Region piece = entry.region(offset, byteSize);
    if (piece == null) {
      closed.add(entry);
    } else if (pieces.isEmpty() || pieces.get(0).heap() == piece.heap()) {
      open.add(entry);
      pieces.add(piece);
    } else {
      throw new IllegalArgumentException(
          "The arrays are registered with different devices, so their copy could not be ordered;"
              + " register them with one, or copy them separately");
    }
  }

  /** Says that the copy has its place in the order, so that what it throws now is its outcome. */
  static void markQueued(HostSide side) {
    if (side instanceof InPlaceSide inPlace) {
      inPlace.isQueued = true;
    }
  }

  /**
   * Whether a refusal may be due to another thread's close. The caller named only the array, so the
   * copy must then be tried again.
   */
  static boolean wasClosedMeanwhile(HostSide side) {
    return side instanceof InPlaceSide it
        && !it.isQueued
        && it.open.stream().anyMatch(Entry::isClosed);
  }

  @Override
  public @Nullable ClosedWork closedWork() {
    return closed.isEmpty() ? null : new ClosedWork(() -> closed.stream().allMatch(Entry::isIdle));
  }

  /** Smaller than this side if some of its arrays are not registered. */
  @Override
  public @Nullable Region viewedRegion() {
    if (viewed == null && !pieces.isEmpty()) {
      viewed = pieces.size() == 1 ? pieces.get(0) : Region.join(pieces);
    }
    return viewed;
  }

  @Override
  public long byteSize() {
    return arrays.byteSize();
  }

  @Override
  public boolean isOnHeap() {
    return arrays.isOnHeap();
  }

  @Override
  public String label() {
    return arrays.label();
  }

  @Override
  public void move(Piece piece, Direction direction) {
    arrays.move(piece, direction);
  }

  @Override
  public int reach() {
    return arrays.reach();
  }

  @Override
  public boolean swapsBytes() {
    return arrays.swapsBytes();
  }

  @Override
  public @Nullable ElementType elementType() {
    return arrays.elementType();
  }

  @Override
  public int elementBytes() {
    return arrays.elementBytes();
  }

  @Override
  public ArithmeticException renumber(ArithmeticException misfit) {
    return arrays.renumber(misfit);
  }
}
