package dev.cubuf;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.function.ToDoubleFunction;
import org.junit.jupiter.api.Test;

class RouteTrialsTest {
  private static final int PERIOD = RouteTrials.TURNS_PER_TRIAL;

  private final RouteTrials trials = new RouteTrials();

  /** Returns how many turns of one period were streamed. */
  private int play(ToDoubleFunction<Route> rate) {
    int streamed = 0;
    for (int turn = 0; turn < PERIOD; turn++) {
      Route route = trials.next();
      streamed += route == Route.STREAMED ? 1 : 0;
      trials.record(rate.applyAsDouble(route));
    }
    return streamed;
  }

  @Test
  void theFasterRouteGetsAllTurnsButTheTrial() {
    ToDoubleFunction<Route> streamingLoses = route -> route == Route.STREAMED ? 30 : 40;
    ToDoubleFunction<Route> streamingWins = route -> route == Route.STREAMED ? 30 : 18;
    assertEquals(1, play(streamingLoses));
    assertEquals(1, play(streamingWins));
    assertEquals(PERIOD - 1, play(streamingWins));
    assertEquals(PERIOD - 1, play(streamingLoses));
    assertEquals(1, play(streamingLoses));
  }

  @Test
  void twoSlowTurnsBeforeATrialChangeNothing() {
    int[] turn = {0};
    play(route -> route == Route.STREAMED ? 30 : ++turn[0] < PERIOD - 2 ? 40 : 1);
    assertEquals(Route.PREFETCHED, trials.next());
  }
}
