package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.assertAllReturned;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.eventually;
import static dev.cubuf.testing.Checks.filled;
import static dev.cubuf.testing.Checks.resultOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.cubuf.CudaEvent;
import dev.cubuf.CudaException;
import dev.cubuf.CudaMemory;
import dev.cubuf.CudaModule;
import dev.cubuf.CudaStream;
import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.Grid;
import dev.cubuf.HostControls;
import dev.cubuf.HostProfile;
import dev.cubuf.ManagedAdvice;
import dev.cubuf.ManagedBuffer;
import dev.cubuf.MappedBuffer;
import dev.cubuf.PitchedBuffer;
import dev.cubuf.testing.Gate;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.Kind;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A fault at each driver call in turn leaks nothing, and is never mistaken for success. */
@Order(1) // Slow, so it starts first.
class FaultInjectionTest {
  private static final int SIZE = 4 * KIB;
  private static final int SEVERAL_CHUNKS = 3 * MIB;
  private static final int STICKY = 700;

  /** Past this, the calls of a step are the polls of the wait that it ends with. */
  private static final int MOST_CALLS_IN_A_STEP = 40;

  /** Polls count as calls, so a fault is placed by its step, and its call within that step. */
  private static final class Fault {
    private final HostControls controls;
    private final int step;
    private final int call;
    private final int code;
    private int steps;
    private long due;
    private boolean struckInItsStep;

    Fault(Device device, int step, int call, int code) {
      this.controls = device.hostControls();
      this.step = step;
      this.call = call;
      this.code = code;
    }

    void nextStep() {
      if (steps == step) {
        due = controls.driverCalls() + call;
        controls.failCall(call, code);
      } else if (steps == step + 1) {
        struckInItsStep = controls.driverCalls() > due;
      }
      steps++;
    }

    boolean wasPlaced() {
      return steps > step + 1;
    }
  }

  /** Each closes all that it makes, and checks its result unless it is told of a failure. */
  private enum Workload {
    ALLOCATE,
    REGISTER,
    ARRAY_COPIES,
    PITCHED,
    TRANSPOSED,
    MANY_CHUNKS,
    SHARED,
    PREFETCH,
    FILE,
    QUEUED_FILE,
    PEER_DEVICE,
    RELAYED_DEVICE,
    QUEUED_COPIES,
    ACTION_AND_FUTURE,
    KERNEL,
    KERNEL_ON_ARRAYS,
    TIMED_EVENTS;

    void run(Device device, Runnable nextStep) {
      nextStep.run();
      switch (this) {
        case ALLOCATE -> {
          for (Kind kind : Kind.values()) {
            kind.allocate(device, SIZE).close();
            nextStep.run();
          }
        }
        case REGISTER -> {
          try (MappedBuffer buffer = device.registerMapped(ByteBuffer.allocateDirect(SIZE))) {
            roundTrip(buffer, nextStep);
          }
        }
        case ARRAY_COPIES -> {
          try (DeviceBuffer buffer = device.allocate(SIZE)) {
            roundTrip(buffer, nextStep);
          }
        }
        case PITCHED -> {
          try (PitchedBuffer rows = device.allocatePitched(100, 7)) {
            roundTrip(rows, nextStep);
          }
        }
        case TRANSPOSED -> {
          try (PitchedBuffer rows = device.allocatePitched(96, 7)) {
            roundTrip(rows.transposed(8), nextStep);
          }
        }
        case MANY_CHUNKS -> {
          try (DeviceBuffer buffer = device.allocate(600 * KIB)) {
            roundTrip(buffer, nextStep);
          }
        }
        case SHARED -> {
          try (DeviceBuffer shared = device.allocateShareable(SIZE);
              DeviceBuffer opened = device.openShared(shared.export())) {
            roundTrip(opened, nextStep);
          }
        }
        case PREFETCH -> {
          try (ManagedBuffer managed = device.allocateManaged(SIZE)) {
            managed.advise(ManagedAdvice.READ_MOSTLY);
            managed.prefetchToDevice(device.stream());
            roundTrip(managed, nextStep);
          }
        }
        case KERNEL_ON_ARRAYS -> {
          byte[] small = filled(100, 1);
          byte[] large = filled(600 * KIB, 2);
          try (CudaModule module = device.compile("")) {
            nextStep.run();
            module.kernel("touch").run(Grid.blocks(1), small, large);
          } finally {
            assertArrayEquals(filled(100, 1), small);
          }
          assertArrayEquals(filled(600 * KIB, 2), large);
        }
        case FILE, QUEUED_FILE -> {
          try {
            throughAFile(device, nextStep);
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        }
        case PEER_DEVICE -> throughAnotherDevice(device, HostProfile.standard(), nextStep);
        case RELAYED_DEVICE ->
            throughAnotherDevice(device, HostProfile.standard().withoutPeerAccess(), nextStep);
        default -> runOnStreams(device, nextStep);
      }
    }

    private void throughAFile(Device device, Runnable nextStep) throws IOException {
      Path file = Files.createTempFile("cubuf-fault", null);
      try (DeviceBuffer source = device.allocate(SEVERAL_CHUNKS);
          DeviceBuffer target = device.allocate(SEVERAL_CHUNKS);
          CudaStream stream = device.newStream()) {
        source.fill((byte) 1);
        target.fill((byte) 0);
        nextStep.run();
        if (this == FILE) {
          source.copyTo(file, 0);
          nextStep.run();
          target.copyFrom(file, 0);
        } else {
          resultOf(stream.copyAsync(source, file, 0, done -> {}));
          nextStep.run();
          resultOf(stream.copyAsync(file, 0, target, done -> {}));
        }
        nextStep.run();
        assertFilled(1, target);
      } finally {
        Files.delete(file);
      }
    }

    private static void throughAnotherDevice(
        Device device, HostProfile profile, Runnable nextStep) {
      Device other = Device.builder().host(profile).strict().open();
      try (other;
          DeviceBuffer source = device.allocate(SEVERAL_CHUNKS);
          DeviceBuffer target = device.allocate(SEVERAL_CHUNKS);
          DeviceBuffer between = other.allocate(SEVERAL_CHUNKS)) {
        source.fill((byte) 1);
        target.fill((byte) 0);
        nextStep.run();
        source.copyTo(between);
        nextStep.run();
        between.copyTo(target);
        nextStep.run();
        assertFilled(1, target);
      } finally {
        eventually("the other driver holds nothing", () -> other.hostControls().liveObjects() == 0);
      }
    }

    private static void roundTrip(CudaMemory memory, Runnable nextStep) {
      nextStep.run();
      memory.copyFrom(filled((int) memory.byteSize(), 1));
      nextStep.run();
      assertFilled(1, memory);
      nextStep.run();
    }

    private void runOnStreams(Device device, Runnable nextStep) {
      try (CudaStream first = device.newStream();
          CudaStream second = device.newStream();
          DeviceBuffer source = device.allocate(SIZE);
          DeviceBuffer target = device.allocate(SIZE)) {
        nextStep.run();
        try (Gate gate = this == ACTION_AND_FUTURE ? Gate.hold(first) : null) {
          first.fill(source, (byte) 1);
          second.copy(source, target);
        }
        switch (this) {
          case ACTION_AND_FUTURE -> second.whenDone().join();
          case KERNEL -> {
            nextStep.run();
            try (CudaModule module = device.compile("")) {
              module.kernel("touch").launch(second, Grid.blocks(1), target);
            }
          }
          case TIMED_EVENTS -> {
            CudaEvent start = first.recordTimed();
            CudaEvent end = first.recordTimed();
            end.await();
            nextStep.run();
            assertFalse(end.elapsedSince(start).isNegative());
          }
          default -> {}
        }
        first.synchronize();
        second.synchronize();
        assertFilled(1, target);
        nextStep.run();
      }
    }
  }

  @ParameterizedTest(name = "code {0}")
  @ValueSource(ints = {2, 999, STICKY})
  void aFaultAtEachCallLeaksNothing(int code) {
    Isolated.run(
        () -> EnumSet.allOf(Workload.class).forEach(workload -> failEachCall(workload, code)),
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1");
  }

  private static void failEachCall(Workload workload, int code) {
    int struck = 0;
    for (int step = 0, call = 0; ; ) {
      Device device = Device.builder().host().hostKernel("touch", launch -> {}).strict().open();
      Fault fault = new Fault(device, step, call, code);
      try {
        runWithFault(device, workload, fault);
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError(workload + ", step " + step + ", call " + call, e);
      }
      if (!fault.wasPlaced()) {
        break;
      }
      struck += fault.struckInItsStep ? 1 : 0;
      if (!fault.struckInItsStep || ++call == MOST_CALLS_IN_A_STEP) {
        step++;
        call = 0;
      }
    }
    assertTrue(struck > 3, workload + " hardly calls the driver");
  }

  private static void runWithFault(Device device, Workload workload, Fault fault) {
    try (device) {
      tolerate(fault.code, () -> workload.run(device, fault::nextStep));
      assertEquals(0, device.stats().bytesInUse());
      if (fault.code != STICKY) {
        fault.controls.failCall(0, 0);
        workload.run(device, () -> {});
        fault.nextStep();
        assertAllReturned(device);
      }
      fault.nextStep();
    }
    eventually(
        "the driver holds nothing",
        () -> {
          if (workload == Workload.TIMED_EVENTS) {
            System.gc();
          }
          return fault.controls.liveObjects() == 0 && device.stats().bytesReserved() == 0;
        });
    fault.nextStep();
  }

  private static void tolerate(int code, Runnable work) {
    try {
      work.run();
    } catch (CudaException | CompletionException e) {
      Throwable failure = e instanceof CompletionException ? e.getCause() : e;
      assertEquals(code, assertInstanceOf(CudaException.class, failure).code(), e::toString);
    }
  }
}
