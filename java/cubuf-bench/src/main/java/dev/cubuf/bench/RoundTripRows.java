package dev.cubuf.bench;

import static dev.cubuf.bench.Sizes.KIB;
import static dev.cubuf.bench.Sizes.MIB;

import dev.cubuf.DeviceBuffer;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.List;
import jcuda.Pointer;

/** Uploads and downloads in turn, as most programs make them. Each finds the other's caches. */
final class RoundTripRows {
  private RoundTripRows() {}

  static List<Row> all() {
    long[] sizes = {128 * KIB, 256 * KIB, 512 * KIB, 2 * MIB};
    List<Row> rows = new ArrayList<>();
    for (long size : sizes) {
      rows.add(row("roundtrip.", "", size).in(ChildJvm.FRESH));
    }
    for (long size : sizes) {
      rows.add(row("twocores.roundtrip.", ", on 2 cores", size).in(ChildJvm.TWO_CORES));
    }
    return rows;
  }

  private static Row row(String group, String note, long size) {
    return Row.of(
        group + Sizes.id(size),
        "`double[]`, " + Sizes.title(size) + ", up then down" + note,
        Unit.GB_PER_SECOND,
        (rig, trial) -> enterContenders(rig, trial, rig.size(size)),
        Target.NO_SLOWER);
  }

  private static void enterContenders(Rig rig, Trial trial, long bytes) {
    trial.pace(Pace.MICRO);
    trial.moves(2 * bytes);
    Fixture.Pair<double[]> arrays = rig.arrays.atLeast(bytes);
    int count = Sizes.doubles(bytes);
    DeviceBuffer onDevice = rig.deviceTarget(bytes);
    DoubleBuffer result = DoubleBuffer.wrap(arrays.target(), 0, count);
    trial.enter(
        Role.CUBUF,
        () ->
            checked(
                trial,
                () -> onDevice.copyFrom(arrays.source(), 0, count),
                () -> onDevice.copyTo(arrays.target(), 0, count),
                onDevice,
                result));
    trial.enter(
        Role.PEER,
        () ->
            checked(
                trial,
                rig.peer().plainCopy(Direction.UP, Pointer.to(arrays.source()), onDevice),
                rig.peer().plainCopy(Direction.DOWN, Pointer.to(arrays.target()), onDevice),
                onDevice,
                result));
  }

  private static Timed checked(
      Trial trial, Action up, Action down, DeviceBuffer onDevice, DoubleBuffer result) {
    Action both =
        () -> {
          up.run();
          down.run();
        };
    Action spoil =
        () -> {
          onDevice.fill((byte) 0);
          RandomData.wipe(result);
        };
    return trial.timing(both).checkedBy(spoil, () -> RandomData.verify(result, 0, 1));
  }
}
