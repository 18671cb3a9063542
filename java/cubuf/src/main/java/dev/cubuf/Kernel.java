package dev.cubuf;

import dev.cubuf.internal.device.LoadedModule;
import dev.cubuf.internal.device.OpenDevice;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.Access;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.queue.Recording;
import dev.cubuf.internal.queue.WorkQueue;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A kernel of a {@link CudaModule}, usable until the module closes. */
public final class Kernel {
  private final LoadedModule module;
  private final String name;
  private final @Nullable HostKernel standIn;
  private final int blockSize;
  private final long handle;

  Kernel(LoadedModule module, String name, @Nullable HostKernel standIn) {
    this.module = module;
    this.name = name;
    this.handle = module.kernel(name);
    this.standIn = standIn;
    this.blockSize = Native.bestBlockSize(handle, 0);
  }

  /** Returns the kernel's name. */
  public String name() {
    return name;
  }

  /** Returns the grid as it would be launched: a covering one gets the block of best occupancy. */
  public Grid resolve(Grid grid) {
    if (grid.isDecided()) {
      return grid;
    }
    return grid.decide(
        grid.sharedMemory() == 0 ? blockSize : Native.bestBlockSize(handle, grid.sharedMemory()));
  }

  /**
   * Queues the kernel. What it does with its addresses is outside cubuf's promises.
   *
   * @param arguments {@link DeviceMemory} or a {@link Selection} of it, passed as its address and
   *     counted as written unless it is {@link CudaMemory#readOnly}; boxed primitives, never
   *     converted; and {@link Struct}s
   * @throws IllegalArgumentException if the arguments' number, sizes or types are not the kernel's,
   *     the block is too large for it, or the stream or some memory is on other hardware
   * @throws IllegalStateException if the module, the stream or some memory is closed
   */
  public void launch(CudaStream stream, Grid grid, Object... arguments) {
    if (stream.recording == null) {
      launch(stream.queue, grid, arguments.clone());
    } else {
      record(stream.recording, grid, arguments.clone());
    }
  }

  /**
   * Runs the kernel on plain arrays: copies them to the device, waits for the kernel, and copies
   * back those that it may have written. If the kernel fails, this throws its cause, and the arrays
   * are as they were. It is ordered with other work by the buffers among its arguments, on no
   * stream of yours.
   *
   * @param arguments what {@link #launch} takes; primitive arrays; rectangular arrays of them, as
   *     tight rows; and {@link JavaArrays}. An array that is given twice is one memory. One for a
   *     {@code const} pointer, or wrapped by {@link ReadOnly#of(double[])}, does not come back.
   * @throws IllegalArgumentException as {@link #launch} does; if an array's type is not the one
   *     that its parameter points to; if two arguments share a row that may be written; or if the
   *     kernel may write both a registered array and its buffer
   * @throws CudaInterruptedException if the thread is interrupted
   */
  public void run(Grid grid, Object... arguments) {
    ActionScope.refuseWaiting();
    module.requireUsable();
    OpenDevice device = module.device;
    try (ArrayArguments arrays = new ArrayArguments(handle, arguments)) {
      device.streams.runAlone(
          device::newStream,
          queue -> {
            launch(queue, grid, arrays.upload(device, queue));
            arrays.queueSmallDownloads(queue);
          });
      arrays.download();
    }
  }

  private void launch(WorkQueue queue, Grid grid, Object[] arguments) {
    queue.requireOpen();
    Grid decided = resolve(grid);
    Object[] values = fixed(arguments);
    Arguments packed = new Arguments(decided, values);
    if (standIn == null || decided.isEmpty()) {
      queue.throttle(Native.launch(queue.handle, handle, packed.wire(), Native.NONE));
      Region.keepAlive(values);
      return;
    }
    queue.enqueue(
        bind(standIn, decided, values),
        heldByStandIn(packed),
        token -> Native.launch(queue.handle, handle, packed.wire(), token));
  }

  private void record(Recording recording, Grid grid, Object[] arguments) {
    Grid decided = resolve(grid);
    Object[] values = fixed(arguments);
    Arguments packed = new Arguments(decided, values);
    if (standIn == null || decided.isEmpty()) {
      recording.addLaunch(handle, packed.wire(), packed.accesses, null);
    } else {
      recording.addLaunch(
          handle, packed.wire(), heldByStandIn(packed), bind(standIn, decided, values));
    }
  }

  private Object[] fixed(Object[] arguments) {
    return standIn == null ? arguments : GrowableBuffer.atPresentSizes(arguments);
  }

  private Runnable bind(HostKernel body, Grid decided, Object[] values) {
    KernelCall call = new KernelCall(module, decided, List.of(values));
    return () -> body.run(call);
  }

  private List<Access> heldByStandIn(Arguments packed) {
    List<Access> held = new ArrayList<>(packed.accesses);
    held.addAll(module.hostVariables());
    return held;
  }

  @Override
  public String toString() {
    return "Kernel[" + name + "]";
  }
}
