package dev.cubuf;

import dev.cubuf.internal.device.OpenDevice;
import dev.cubuf.internal.memory.Allocator;
import dev.cubuf.internal.memory.Allotment;
import dev.cubuf.internal.memory.Attempt;
import dev.cubuf.internal.memory.Growable;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.Shape;
import dev.cubuf.internal.memory.Waiter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;

/**
 * A named share of one device's memory, for a task or a tenant. It comes from {@link
 * Device#budget}, and lasts until it or its device is closed. Any thread may use it.
 *
 * <pre>{@code
 * try (Budget query = gpu.budget("query", 256 << 20)) {
 *   DeviceBuffer values = query.upload(array);
 *   kernel.launch(stream, Grid.covering(n), values, n);
 *   values.copyTo(array);
 * }
 * }</pre>
 *
 * <p>Its buffers are ordinary ones, from the device's pool, and count against the device's limit
 * too. A closed buffer counts against the budget until its queued work is done. At the limit, an
 * allocation waits for such buffers, forces a collection to find leaked ones, and only then throws
 * {@link CudaOutOfMemoryException}. Allocating throws {@link IllegalStateException} once the budget
 * is closed.
 */
public final class Budget implements AutoCloseable {
  private final OpenDevice device;
  private final Allotment allotment;

  Budget(OpenDevice device, Allotment allotment) {
    this.device = device;
    this.allotment = allotment;
  }

  /** Returns the name that errors and leak reports give. */
  public String name() {
    return allotment.name;
  }

  /** Returns the most bytes that its buffers may have together. */
  public long limit() {
    return allotment.limit;
  }

  /** Returns the size of its open buffers, with the padding of pitched ones. */
  public long bytesInUse() {
    return allotment.inUse();
  }

  /** Returns the highest {@link #bytesInUse()} so far. This also works once it is closed. */
  public long peakBytes() {
    return allotment.peak();
  }

  /** Returns how many of its buffers became unreachable while they were open. */
  public long leakedBuffers() {
    return allotment.leakCount();
  }

  /** Like {@link Device#allocate(long)}. */
  public DeviceBuffer allocate(long byteSize) {
    return new DeviceBuffer(region(byteSize, Allocator.NO_TIMEOUT));
  }

  /** Like {@link Device#allocate(long, Duration)}. */
  public DeviceBuffer allocate(long byteSize, Duration timeout) {
    return new DeviceBuffer(region(byteSize, nanos(timeout)));
  }

  /** Like {@link Device#tryAllocate}. The result is empty unless both limits have room. */
  public Optional<DeviceBuffer> tryAllocate(long byteSize) {
    return Attempt.allocate(
        device.heap, allotment, byteSize, whole -> new DeviceBuffer(device.zeroIfAsked(whole)));
  }

  /** Like {@link Device#allocatePitched(long, long)}. */
  public PitchedBuffer allocatePitched(long rowBytes, long rows) {
    return allocatePitched(rowBytes, rows, 1);
  }

  /** Like {@link Device#allocatePitched(long, long, long)}. */
  public PitchedBuffer allocatePitched(long rowBytes, long rows, long layers) {
    return pitched(Shape.padded(rowBytes, rows, layers), Allocator.NO_TIMEOUT);
  }

  /** Like {@link Device#allocatePitched(long, long, long, Duration)}. */
  public PitchedBuffer allocatePitched(long rowBytes, long rows, long layers, Duration timeout) {
    return pitched(Shape.padded(rowBytes, rows, layers), nanos(timeout));
  }

  /** Like {@link Device#allocateShareable}. */
  public DeviceBuffer allocateShareable(long byteSize) {
    return new DeviceBuffer(allotment.allocateShareable(byteSize));
  }

  /** Like {@link Device#allocateSpillable}. The buffer counts wherever its bytes are. */
  public DeviceBuffer allocateSpillable(long byteSize) {
    return new DeviceBuffer(device.zeroIfAsked(allotment.allocateSpillable(byteSize)));
  }

  /** Like {@link Device#reserve}. The buffer counts with its present size. */
  public GrowableBuffer reserve(long maxBytes) {
    return new GrowableBuffer(Growable.reserve(device.heap, allotment, maxBytes));
  }

  /** Like {@link Device#upload(byte[])}. */
  public DeviceBuffer upload(byte[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(short[])}. */
  public DeviceBuffer upload(short[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(char[])}. */
  public DeviceBuffer upload(char[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(int[])}. */
  public DeviceBuffer upload(int[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(long[])}. */
  public DeviceBuffer upload(long[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(float[])}. */
  public DeviceBuffer upload(float[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(double[])}. */
  public DeviceBuffer upload(double[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Like {@link Device#upload(JavaArrays)}. */
  public DeviceBuffer upload(JavaArrays values) {
    return Device.fillOrClose(allocate(values.byteSize()), values);
  }

  /** Like {@link Device#upload(Path)}. */
  public DeviceBuffer upload(Path file) throws IOException {
    return Device.fillOrClose(allocate(Files.size(file)), file);
  }

  private PitchedBuffer pitched(Shape shape, long timeoutNanos) {
    long byteSize = shape.layerPitch() * shape.layers();
    // In one expression, so that a full heap refuses the buffer before there is memory to lose.
    return new PitchedBuffer(Allocator.pitched(region(byteSize, timeoutNanos), shape));
  }

  private Region region(long byteSize, long timeoutNanos) {
    return device.zeroIfAsked(allotment.allocate(byteSize, timeoutNanos));
  }

  private static long nanos(Duration timeout) {
    return Waiter.nanos(Objects.requireNonNull(timeout, "timeout"));
  }

  /**
   * Closes its open buffers, which are then no leaks. Their queued work still finishes. This does
   * not wait, and does nothing a second time.
   */
  @Override
  public void close() {
    allotment.close();
  }

  @Override
  public String toString() {
    return "Budget[" + name() + ", " + bytesInUse() + " of " + limit() + " bytes]";
  }
}
