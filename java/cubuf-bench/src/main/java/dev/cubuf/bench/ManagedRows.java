package dev.cubuf.bench;

import static dev.cubuf.bench.Sizes.MIB;

import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ManagedBuffer;
import java.nio.DoubleBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import jcuda.driver.CUdeviceptr;

/** Managed memory, with the user's prefetches and with cubuf's own. */
final class ManagedRows {
  private static final String PLACEMENT = "cubuf.managedPlacement";
  private static final String UNPLACED = "no placement";

  private ManagedRows() {}

  static List<Row> all() {
    return Stream.concat(prefetched().stream(), placed().stream()).toList();
  }

  private static List<Row> placed() {
    String trip = "256 MiB through new managed memory and a kernel, by ";
    return List.of(
        Row.of(
            "managed.copies",
            trip + "copies",
            Unit.MILLISECONDS,
            (rig, trial) -> {
              trial.enter(Role.CUBUF, () -> byCopies(rig, trial, open(rig, trial, true), true));
              trial.enter(Role.BASELINE, () -> byCopies(rig, trial, rig.device, false));
            },
            new Target("≤ 1.4× device memory", Target.Kind.COST, 1.4, Role.BASELINE, false)),
        Row.of(
            "managed.copies.gain",
            trip + "copies, against " + UNPLACED,
            Unit.MILLISECONDS,
            (rig, trial) -> placedAndNot(rig, trial, device -> byCopies(rig, trial, device, true)),
            Target.percentOf(UNPLACED, 100).allowingNoise()),
        Row.of(
            "managed.view",
            trip + "a `DoubleBuffer`",
            Unit.MILLISECONDS,
            (rig, trial) -> {
              trial.pace(Pace.SLOW);
              placedAndNot(rig, trial, device -> byViews(rig, trial, device));
              trial.enter(Role.PEER, () -> byPeersView(rig, trial));
            },
            Target.timesPeer(1.5),
            Target.percentOf(UNPLACED, 100).allowingNoise()),
        Row.of(
            "managed.element",
            "A launch on 256 MiB of managed memory, and one element read",
            Unit.MICROSECONDS,
            (rig, trial) -> {
              trial.pace(Pace.BRIEF);
              placedAndNot(rig, trial, device -> oneElement(rig, trial, device));
            },
            Target.percentOf(UNPLACED, 100).allowingNoise()));
  }

  private static void placedAndNot(Rig rig, Trial trial, Function<Device, Timed> contender) {
    trial.enter(Role.CUBUF, () -> contender.apply(open(rig, trial, true)));
    trial.enter(Role.BASELINE, () -> contender.apply(open(rig, trial, false)));
  }

  /** A device of its own, so that trimming it leaves the other rows' pools alone. */
  private static Device open(Rig rig, Trial trial, boolean places) {
    System.setProperty(PLACEMENT, places ? "on" : "off");
    try {
      return trial.own(rig.newDevice());
    } finally {
      System.clearProperty(PLACEMENT);
    }
  }

  private static Timed byCopies(Rig rig, Trial trial, Device device, boolean isManaged) {
    long bytes = rig.size(256 * MIB);
    Twice twice = new Twice(trial, device);
    Trip trip =
        (source, target, count) -> {
          try (var values = isManaged ? device.allocateManaged(bytes) : device.allocate(bytes)) {
            values.copyFrom(source, 0, count);
            twice.launch(device.stream(), values, values, count);
            values.copyTo(target, 0, count);
          }
        };
    return timing(rig, trial, trip, isManaged ? device::trim : Action.NOTHING);
  }

  private static Timed byViews(Rig rig, Trial trial, Device device) {
    Twice twice = new Twice(trial, device);
    Trip trip =
        (source, target, count) -> {
          try (ManagedBuffer values = device.allocateManaged(count * (long) Double.BYTES)) {
            values.asDoubleBuffer().put(source, 0, count);
            twice.launch(device.stream(), values, values, count);
            values.asDoubleBuffer().get(target, 0, count);
          }
        };
    return timing(rig, trial, trip, device::trim);
  }

  private static Timed byPeersView(Rig rig, Trial trial) {
    Peer peer = rig.peer();
    Deque<CUdeviceptr> used = new ArrayDeque<>();
    Trip trip =
        (source, target, count) -> {
          used.push(peer.allocateViewableManaged(count * (long) Double.BYTES));
          DoubleBuffer view = Peer.bytesOf(used.element()).asDoubleBuffer();
          view.put(0, source, 0, count);
          peer.runInPlace(used.element(), count);
          view.get(0, target, 0, count);
        };
    return timing(rig, trial, trip, () -> peer.free(used.pop()));
  }

  /** Allocates, and takes the source through the kernel to the target. */
  private interface Trip {
    void run(double[] source, double[] target, int count) throws Exception;
  }

  /** Giving the memory back is not timed, since cubuf does that in the background. */
  private static Timed timing(Rig rig, Trial trial, Trip trip, Action giveBack) {
    long bytes = rig.size(256 * MIB);
    int count = Sizes.doubles(bytes);
    Fixture.Pair<double[]> arrays = rig.arrays.atLeast(bytes);
    DoubleBuffer result = DoubleBuffer.wrap(arrays.target(), 0, count);
    return trial
        .timing(() -> trip.run(arrays.source(), arrays.target(), count))
        .inBatches(Action.NOTHING, 1, giveBack)
        .checkedBy(() -> RandomData.wipe(result), () -> RandomData.verify(result, 0, 2));
  }

  private static Timed oneElement(Rig rig, Trial trial, Device device) {
    long bytes = rig.size(256 * MIB);
    int count = Sizes.doubles(bytes);
    Twice twice = new Twice(trial, device);
    DeviceBuffer input = trial.own(device.allocate(bytes));
    input.copyFrom(rig.deviceSource(bytes));
    ManagedBuffer output = trial.own(device.allocateManaged(bytes));
    double[] read = new double[1];
    Action step =
        () -> {
          twice.launch(device.stream(), input, output, count);
          read[0] = output.asDoubleBuffer().get(count / 2);
        };
    return trial
        .timing(step)
        .checkedBy(
            () -> output.fill((byte) 0),
            () -> RandomData.verify(DoubleBuffer.wrap(read), count / 2, 2));
  }

  /** Each from where an untimed prefetch has put the pages. */
  private static List<Row> prefetched() {
    return Arrays.stream(Direction.values())
        .map(
            direction ->
                Row.of(
                    "managed." + direction.label,
                    "Managed memory with prefetch, 256 MiB, " + direction.label,
                    Unit.GB_PER_SECOND,
                    (rig, trial) -> enter(rig, trial, direction),
                    Target.percentOfLimit(95)))
        .toList();
  }

  private static void enter(Rig rig, Trial trial, Direction direction) {
    long bytes = rig.size(256 * MIB);
    trial.moves(bytes);
    trial.pace(Pace.NOISY);
    DeviceBuffer data = rig.deviceSource(bytes);
    DeviceBuffer readBack = rig.deviceTarget(bytes);
    trial.enter(
        Role.CUBUF,
        () -> {
          ManagedBuffer managed = trial.own(rig.device.allocateManaged(bytes));
          CudaStream stream = trial.own(rig.device.newStream());
          managed.copyFrom(data);
          Consumer<Direction> prefetch =
              way -> {
                if (way == Direction.UP) {
                  managed.prefetchToDevice(stream);
                } else {
                  managed.prefetchToHost(stream);
                }
                stream.synchronize();
              };
          return moving(rig, trial, direction, prefetch, () -> managed.copyTo(readBack), readBack);
        });
    trial.enter(
        Role.LIMIT,
        () -> {
          Peer peer = rig.peer();
          CUdeviceptr managed = peer.allocateManaged(bytes);
          trial.own(() -> peer.free(managed));
          peer.copyOnDevice(Peer.address(data), managed, bytes);
          Action read = () -> peer.copyOnDevice(managed, Peer.address(readBack), bytes);
          return moving(
              rig, trial, direction, way -> peer.prefetch(way, managed, bytes), read, readBack);
        });
  }

  private static Timed moving(
      Rig rig,
      Trial trial,
      Direction direction,
      Consumer<Direction> prefetch,
      Action read,
      DeviceBuffer readBack) {
    Direction back = direction.choose(Direction.DOWN, Direction.UP);
    return trial
        .timing(() -> prefetch.accept(direction))
        .inBatches(() -> prefetch.accept(back), 1, Action.NOTHING)
        .checkedBy(
            () -> readBack.fill((byte) 0),
            () -> {
              read.run();
              rig.verify(readBack, 1);
            });
  }
}
