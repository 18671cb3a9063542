package dev.cubuf;

import java.util.Arrays;

/**
 * Picks the route of large uploads by trying the other one now and then. Which is faster depends on
 * the processor's caches, and on what else the machine is running.
 */
final class RouteTrials {
  /** A prime, so that trials do not always fall on the same turn of a repeated copy. */
  static final int TURNS_PER_TRIAL = 17;

  /** A pause can slow any one turn, so a trial must beat all of these. */
  private final double[] recentRates = new double[3];

  private Route current = Route.PREFETCHED;
  private int turns;

  Route next() {
    if (turns < TURNS_PER_TRIAL - 1) {
      return current;
    }
    return current == Route.PREFETCHED ? Route.STREAMED : Route.PREFETCHED;
  }

  /** Takes the rate of a turn that went by {@link #next}. */
  void record(double rate) {
    Route route = next();
    if (route == current) {
      recentRates[turns++ % recentRates.length] = rate;
      return;
    }
    if (Arrays.stream(recentRates).allMatch(recent -> rate > recent)) {
      current = route;
    }
    turns = 0;
  }
}
