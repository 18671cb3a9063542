package dev.cubuf.bench;

import static dev.cubuf.bench.Sizes.MIB;

import dev.cubuf.CudaStream;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.ManagedBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import jcuda.driver.CUdeviceptr;

/** Prefetches of managed memory, each from where an untimed one has put it. */
final class ManagedRows {
  private ManagedRows() {}

  static List<Row> all() {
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
