package dev.cubuf.bench;

import static dev.cubuf.bench.Sizes.GIB;
import static dev.cubuf.bench.Sizes.MIB;

import dev.cubuf.DeviceBuffer;
import dev.cubuf.Pipeline;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import jcuda.Pointer;

/** Several gigabytes at a time: through a kernel, and from a file. */
final class StreamingRows {
  private static final long SIZE = 4 * GIB;

  private StreamingRows() {}

  static List<Row> all() {
    return List.of(
        Row.of(
                "pipeline",
                "Upload, kernel and download of 4 GiB, from and to arrays",
                Unit.GB_PER_SECOND,
                StreamingRows::pipeline,
                Target.timesPeer(3))
            .in(ChildJvm.EMPTY_HEAP),
        Row.of(
            "file",
            "File in the page cache, 4 GiB, up",
            Unit.GB_PER_SECOND,
            StreamingRows::file,
            Target.percentOfLimit(60)));
  }

  private static void pipeline(Rig rig, Trial trial) {
    long bytes = rig.size(SIZE);
    trial.moves(bytes);
    trial.pace(Pace.SLOW);
    Fixture.Pair<double[]> arrays = rig.arrays.atLeast(bytes);
    DoubleBuffer input = DoubleBuffer.wrap(arrays.source(), 0, Sizes.doubles(bytes));
    DoubleBuffer output = DoubleBuffer.wrap(arrays.target(), 0, Sizes.doubles(bytes));
    Action spoil = () -> RandomData.wipe(output);
    Action verify = () -> RandomData.verify(output, 0, 2);
    Twice twice = new Twice(trial, rig.device);
    Pipeline pipeline =
        Pipeline.of(
            rig.device,
            chunk -> twice.launch(chunk.stream(), chunk.input(), chunk.output(), chunk.count()));
    Action ours = () -> pipeline.run(input.duplicate(), output.duplicate());
    trial.enter(Role.CUBUF, () -> trial.timing(ours).checkedBy(spoil, verify));
    trial.enter(
        Role.PEER, () -> trial.timing(plainSequence(rig, arrays, bytes)).checkedBy(spoil, verify));
  }

  private static Action plainSequence(Rig rig, Fixture.Pair<double[]> arrays, long bytes) {
    Peer peer = rig.peer();
    long chunk = rig.size(64 * MIB);
    DeviceBuffer both = rig.deviceTarget(2 * chunk);
    DeviceBuffer input = both.slice(0, chunk);
    DeviceBuffer output = both.slice(chunk, chunk);
    List<Action> steps = new ArrayList<>();
    for (long at = 0; at < bytes; at += chunk) {
      steps.add(
          peer.plainCopy(Direction.UP, Pointer.to(arrays.source()).withByteOffset(at), input));
      steps.add(peer.plainLaunch(input, output));
      steps.add(
          peer.plainCopy(Direction.DOWN, Pointer.to(arrays.target()).withByteOffset(at), output));
    }
    return peer.arriving(Direction.DOWN, steps.toArray(Action[]::new));
  }

  private static void file(Rig rig, Trial trial) throws IOException {
    long bytes = rig.size(SIZE);
    trial.moves(bytes);
    trial.pace(Pace.SLOW);
    Path file = Files.createTempFile("cubuf-bench", ".bin");
    trial.own(() -> Files.delete(file));
    rig.deviceSource(bytes).copyTo(file, 0);
    DeviceBuffer target = rig.deviceTarget(bytes);
    trial.enter(
        Role.CUBUF, () -> rig.checkOnDevice(trial.timing(() -> target.copyFrom(file, 0)), target));
    trial.enter(
        Role.PEER,
        () -> {
          FileChannel channel = trial.own(FileChannel.open(file));
          Pointer block = rig.peer().allocatePinned(2 * rig.size(4 * MIB));
          trial.own(() -> rig.peer().freePinned(block));
          Action read = () -> readThroughPinned(rig.peer(), channel, block, target);
          return rig.checkOnDevice(trial.timing(read), target);
        });
    trial.enter(
        Role.LIMIT,
        () -> {
          // JCuda cannot reach a pinned block of the file's size, so a smaller one goes repeatedly.
          long part = rig.size(GIB);
          DeviceBuffer first = target.slice(0, part);
          Pointer block = rig.driverPinned.atLeast(part).source();
          Action copy = rig.peer().pinnedCopy(Direction.UP, block, first);
          Action all =
              () -> {
                for (long at = 0; at < bytes; at += part) {
                  copy.run();
                }
              };
          return rig.checkOnDevice(trial.timing(all), first);
        });
  }

  /** Reads into one half of a pinned block while the other half is uploaded. */
  private static void readThroughPinned(
      Peer peer, FileChannel file, Pointer block, DeviceBuffer target) throws Exception {
    ByteBuffer halves = Peer.bytesOf(block);
    int half = halves.capacity() / 2;
    for (long at = 0; at < target.byteSize(); at += half) {
      int within = (int) (at % halves.capacity());
      for (ByteBuffer piece = halves.slice(within, half); piece.hasRemaining(); ) {
        if (file.read(piece, at + piece.position()) < 0) {
          throw new EOFException();
        }
      }
      peer.await(Direction.UP);
      peer.queuedCopy(Direction.UP, block.withByteOffset(within), target.slice(at, half)).run();
    }
    peer.await(Direction.UP);
  }
}
