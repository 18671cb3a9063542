package dev.cubuf;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.testing.Isolated;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Staging memory belongs to the process, so each test needs a fresh one. */
class SlotsTest {
  private static final int PAGE = 4 * KIB;

  @Test
  void rangesMoveOnThroughABoundedAmountOfMemory() {
    Isolated.run(SlotsTest::checkRotation);
  }

  @Test
  void eachOfManyCopiesGetsItsFairShare() {
    Isolated.run(SlotsTest::checkShares);
  }

  private static void checkShares() {
    try (Device device = Device.host()) {
      for (int copies : new int[] {1, 3, 8, 20}) {
        int share = Slots.fairShare(copies);
        List<List<Slots.Slot>> taken =
            Stream.generate(() -> Slots.take(share, device.numaNode())).limit(copies).toList();
        taken.forEach(Slots::giveBack);
        taken.forEach(slots -> assertEquals(share, slots.size()));
        assertTrue((share + 1) * copies > 28, "Slots go unused among " + copies);
      }
    }
  }

  private static void checkRotation() {
    int[] sizes = {256 * KIB, MIB, 33 * PAGE, 2 * MIB, 512 * KIB};
    Map<Integer, Long> lastUseOfPage = new HashMap<>();
    long used = 0;
    try (Device device = Device.host()) {
      for (int turn = 0; turn < 500; turn++) {
        int size = sizes[turn % sizes.length];
        List<Slots.Slot> taken = Slots.take(1, size, device.numaNode());
        Slots.Slot slot = taken.get(0);
        assertEquals(size, slot.part(0, size).capacity());
        int first = (slot.index() * Slots.SLOT_BYTES + slot.start()) / PAGE;
        for (int page = first; page < first + size / PAGE; page++) {
          Long last = lastUseOfPage.put(page, used);
          assertTrue(last == null || used - last >= 12 * MIB, "Too soon in turn " + turn);
        }
        used += size;
        Slots.giveBack(taken);
        if (used <= Slots.SLOT_BYTES) {
          assertEquals(Slots.SLOT_BYTES, device.stats().stagingBytes());
        }
      }
      assertEquals(24 * MIB, device.stats().stagingBytes());
    }
  }
}
