package dev.cubuf.internal.copy;

import static dev.cubuf.testing.Checks.MIB;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.cubuf.Device;
import dev.cubuf.ElementType;
import dev.cubuf.testing.Isolated;
import java.nio.ByteBuffer;
import org.junit.jupiter.api.Test;

class CrowdingTest {
  private static final long MILLISECOND = 1_000_000;

  private final Crowding crowding = new Crowding(at(0));

  /** The clock may have any value, and here it overflows. */
  private static long at(int millis) {
    return Long.MAX_VALUE - 20 * MILLISECOND + millis * MILLISECOND;
  }

  /** One thread's long step, beside another's quick ones. */
  private static void stall(Crowding crowding, long began, long ended) {
    for (long now = began; ended - now > 0; now += MILLISECOND / 2) {
      crowding.noteStep(now - MILLISECOND / 2, now);
    }
    crowding.noteStep(began, ended);
  }

  @Test
  void oneStallAfterAnotherLimitsTheThreadsForAWhile() {
    stall(crowding, at(1), at(4));
    assertEquals(16, crowding.limit(16, at(5)));
    stall(crowding, at(6), at(56));
    assertEquals(8, crowding.limit(16, at(57)));
    assertEquals(3, crowding.limit(3, at(57)));
    assertEquals(8, crowding.limit(16, at(95)));
    assertEquals(16, crowding.limit(16, at(97)));
  }

  @Test
  void soDoesAChainOfStallsThatOverlap() {
    stall(crowding, at(1), at(5));
    stall(crowding, at(3), at(7));
    assertEquals(16, crowding.limit(16, at(7)));
    stall(crowding, at(5), at(9));
    assertEquals(8, crowding.limit(16, at(9)));
  }

  @Test
  void stallsThatAreFarApartDoNot() {
    stall(crowding, at(1), at(4));
    stall(crowding, at(50), at(53));
    assertEquals(16, crowding.limit(16, at(54)));
  }

  @Test
  void norDoFrequentCollections() {
    for (int start = 0; start < 50; start += 5) {
      crowding.noteStep(at(start), at(start + 1));
      for (int thread = 0; thread < 3; thread++) {
        crowding.noteStep(at(start + 1), at(start + 5) - 3 + thread);
      }
      assertEquals(16, crowding.limit(16, at(start + 5)));
    }
  }

  @Test
  void onlyShortCopiesOfArraysAreLimited() {
    Isolated.run(
        () -> {
          Device.host().close();
          // An hour ahead, so that the limit lasts however slow this JVM is.
          long later = System.nanoTime() + 3_600_000 * MILLISECOND;
          stall(CopyThreads.CROWDING, later, later + 3 * MILLISECOND);
          stall(CopyThreads.CROWDING, later + 4 * MILLISECOND, later + 7 * MILLISECOND);
          HostSide array = new ElementSide(Element.BYTE, new byte[4 * MIB], 0, 4 * MIB);
          HostSide typed = new TypedSide(array, ElementType.INT8, 0);
          HostSide direct =
              new ElementSide(Element.BYTE, ByteBuffer.allocateDirect(4 * MIB), 0, 4 * MIB);
          assertEquals(8, CopyThreads.worthHaving(array, Direction.UPLOAD, 15));
          assertEquals(8, CopyThreads.worthHaving(typed, Direction.DOWNLOAD, 15));
          HostSide large = new ElementSide(Element.BYTE, new byte[33 * MIB], 0, 33 * MIB);
          assertEquals(15, CopyThreads.worthHaving(large, Direction.UPLOAD, 15));
          assertEquals(15, CopyThreads.worthHaving(direct, Direction.UPLOAD, 15));
        });
  }
}
