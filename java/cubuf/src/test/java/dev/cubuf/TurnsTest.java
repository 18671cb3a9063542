package dev.cubuf;

import static dev.cubuf.testing.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class TurnsTest {
  @Test
  void waitersFallAsleepAndThenGoInOrderOfArrival() {
    Turns turns = new Turns();
    List<Integer> order = new ArrayList<>();
    turns.take();
    for (int i = 0; i < 4; i++) {
      int number = i;
      Thread waiter =
          new Thread(
              () -> {
                turns.take();
                order.add(number);
                turns.end();
              });
      waiter.setDaemon(true);
      waiter.start();
      eventually("the waiter sleeps", () -> waiter.getState() == Thread.State.WAITING);
    }
    assertEquals(List.of(), order);
    turns.end();
    turns.take();
    assertEquals(List.of(0, 1, 2, 3), order);
    turns.end();
  }
}
