package dev.cubuf.internal.copy;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class CrowdingTest {
  /** The clock may have any value, and here it overflows. */
  private static long at(double millis) {
    return Long.MAX_VALUE - 20_000_000 + (long) (millis * 1e6);
  }

  private final Crowding crowding = new Crowding(at(0));

  @Test
  void twoStallsInARowLimitTheThreadsForAWhile() {
    crowding.noteStep(at(1), at(4));
    crowding.noteStep(at(6), at(9));
    assertEquals(8, crowding.limit(16, at(10)));
    assertEquals(8, crowding.limit(16, at(43)));
    assertEquals(3, crowding.limit(3, at(10)));
    assertEquals(16, crowding.limit(16, at(45)));
  }

  @Test
  void quickStepsDoNot() {
    for (int step = 0; step < 10; step++) {
      crowding.noteStep(at(step), at(step + 0.9));
    }
    assertEquals(16, crowding.limit(16, at(10)));
  }

  @Test
  void norDoesOnePauseOfAllThreadsInWhateverOrderTheyTellIt() {
    crowding.noteStep(at(1), at(9.1));
    crowding.noteStep(at(1.1), at(3));
    crowding.noteStep(at(4), at(9));
    assertEquals(16, crowding.limit(16, at(10)));
  }

  @Test
  void norDoStallsThatAreFarApart() {
    crowding.noteStep(at(1), at(4));
    crowding.noteStep(at(50), at(53));
    assertEquals(16, crowding.limit(16, at(54)));
  }
}
