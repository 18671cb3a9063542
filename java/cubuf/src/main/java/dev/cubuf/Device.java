package dev.cubuf;

import dev.cubuf.internal.device.OpenDevice;
import dev.cubuf.internal.device.Settings;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Allocator;
import dev.cubuf.internal.memory.Allotment;
import dev.cubuf.internal.memory.Attempt;
import dev.cubuf.internal.memory.Growable;
import dev.cubuf.internal.memory.Hardware;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.Shape;
import dev.cubuf.internal.memory.Waiter;
import dev.cubuf.internal.queue.Recording;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * A GPU, or the host device that stands in for one, with its own pools, limits and streams. Any
 * thread may use it, and it lasts until it is closed.
 *
 * <p>Every allocation is aligned to at least 256 bytes, reads as zeros, and may have size 0. When
 * memory runs short it gives up cached memory, reuses memory whose views were revoked, waits for
 * closed buffers that are still in use by queued work, forces a collection, and only then throws
 * {@link CudaOutOfMemoryException}. Collections that free nothing take at most 5% of the time.
 * Every method throws {@link IllegalArgumentException} for a negative size, {@link
 * IllegalStateException} once the device is closed, {@link UnsupportedOperationException} if the
 * device lacks the feature, and {@link CudaFatalException} once it is lost.
 */
public final class Device implements AutoCloseable {
  final OpenDevice open;

  private final DeviceInfo info;
  private final CudaStream ownStream;
  private final Map<String, HostKernel> hostKernels;

  private Device(OpenDevice open, Map<String, HostKernel> hostKernels) {
    this.open = open;
    try {
      this.info = new DeviceInfo(open.heap.hardware, open.heap);
      this.hostKernels = Map.copyOf(hostKernels);
      this.ownStream = new CudaStream(open.newStream(), false);
    } catch (RuntimeException | Error e) {
      open.abandon();
      throw e;
    }
  }

  /**
   * Tells whether {@link #open()} can find a GPU. Never throws; {@code open()} gives the reason.
   */
  public static boolean isCudaAvailable() {
    return OpenDevice.gpuCount() > 0;
  }

  /** Describes the CUDA GPUs without opening them. The list is empty if there are none. */
  public static List<DeviceInfo> list() {
    return IntStream.range(0, OpenDevice.gpuCount())
        .mapToObj(ordinal -> new DeviceInfo(new Hardware(Native.NONE, ordinal), null))
        .toList();
  }

  /**
   * Opens GPU 0. Each call gives an independent device with its own limits.
   *
   * @throws CudaUnavailableException if there is no driver, only a stub of one, or no GPU
   */
  public static Device open() {
    return builder().open();
  }

  /** Opens the GPU with this ordinal, like {@link #open()}. */
  public static Device open(int ordinal) {
    return builder().ordinal(ordinal).open();
  }

  /** Opens a new host device: a strict imitation of a GPU on plain memory and threads. */
  public static Device host() {
    return builder().host().open();
  }

  /** Opens GPU 0 if there is one, and otherwise a host device. */
  public static Device openOrHost() {
    return builder().orHost().open();
  }

  /** Returns a builder for a device with other settings. */
  public static Builder builder() {
    return new Builder();
  }

  /** Returns what this device is and can do. */
  public DeviceInfo info() {
    return info;
  }

  /** Returns the memory accounts. This also works on a closed or lost device. */
  public MemoryStats stats() {
    return new MemoryStats(open.heap.usage());
  }

  /**
   * Tells whether a fault has lost the GPU, so that calls throw {@link CudaFatalException}. This
   * asks the driver, and does not wait for work. It also works on a closed device.
   */
  public boolean isLost() {
    return Native.isLost(open.heap.handle);
  }

  /**
   * Gives cached memory, and withheld memory that no view can reach, back to the driver, and waits
   * until it is gone. That takes a collection if views could not be revoked, and a wait before it
   * if the last one freed nothing.
   */
  public void trim() {
    open.heap.requireUsable();
    open.heap.trim();
  }

  /**
   * Waits for all that is queued on this device's streams, and throws the failures that no caller
   * has seen. Each stream's own {@link CudaStream#synchronize} still throws its own.
   */
  public void synchronize() {
    synchronize(Duration.ofNanos(Waiter.FOREVER));
  }

  /** Like {@link #synchronize()}, but returns false if the work is not done in time. */
  public boolean synchronize(Duration timeout) {
    open.heap.requireUsable();
    return open.streams.synchronize(open.heap, new Waiter(Waiter.nanos(timeout)));
  }

  /** Returns the device's own stream. Closing it does nothing. */
  public CudaStream stream() {
    open.heap.requireOpen();
    return ownStream;
  }

  /** Returns a new stream, which lasts until it or this device is closed. */
  public CudaStream newStream() {
    return new CudaStream(open.newStream(), true);
  }

  /**
   * Records the launches, fills and buffer copies that {@code work} queues on the stream that it is
   * given, and runs none of them. Numbers, grids and a selection's indices are fixed here; a replay
   * reads what the buffers then hold.
   *
   * <p>In a replay, steps keep their order only where they touch the same bytes and one writes
   * them. A kernel counts as touching its memory arguments alone, so pass it any variable, or
   * memory behind a raw address, that it shares with another kernel.
   *
   * @throws IllegalStateException if {@code work} asks its stream for anything else
   * @throws IllegalArgumentException if it names memory of other hardware
   */
  public CudaGraph capture(Consumer<CudaStream> work) {
    Objects.requireNonNull(work, "work");
    return new CudaGraph(
        Recording.capture(open.streams, open.heap, it -> work.accept(new CudaStream(it))));
  }

  /**
   * Wraps another library's {@code CUstream} of this GPU's primary context. cubuf never destroys
   * it. It must outlast the wrapper and its queued work, which is outside cubuf's promises.
   */
  public CudaStream borrowStream(long driverHandle) {
    return new CudaStream(open.borrowStream(driverHandle), true);
  }

  /**
   * Returns a new share of this device's memory. The limit sets nothing aside, so the limits of
   * several budgets may add up to more than the device has. Names need not be unique.
   *
   * @throws IllegalArgumentException if the name is blank, or the limit is negative
   */
  public Budget budget(String name, long byteLimit) {
    return new Budget(open, Allotment.of(open.heap, name, byteLimit));
  }

  /**
   * Allocates memory on the GPU if there is room now. This never waits for work or for other
   * threads, and forces no collection, so closed buffers whose work is still queued are in its way.
   * If cached memory is, the driver gets up to 50 ms to free it; while the GPU is busy it gets
   * none, and only a later call gains by the free. With {@link Builder#zeroFreshMemory} this waits
   * for the zeros.
   */
  public Optional<DeviceBuffer> tryAllocate(long byteSize) {
    return Attempt.allocate(
        open.heap, null, byteSize, whole -> new DeviceBuffer(open.zeroIfAsked(whole)));
  }

  /**
   * Allocates memory on the GPU. At a limit this waits for closed buffers' work, and for queued
   * work that needs the room for {@linkplain #allocateSpillable spillable buffers}.
   */
  public DeviceBuffer allocate(long byteSize) {
    return new DeviceBuffer(open.allocate(MemoryKind.DEVICE, byteSize));
  }

  /**
   * Like {@link #allocate(long)}, but at a limit waits this long for other threads to close some.
   * With a zero timeout it neither waits for queued work nor forces a collection.
   */
  public DeviceBuffer allocate(long byteSize, Duration timeout) {
    return new DeviceBuffer(open.allocate(MemoryKind.DEVICE, byteSize, timeout));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(byte[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(short[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(char[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(int[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(long[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(float[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the array into it. */
  public DeviceBuffer upload(double[] values) {
    return upload(JavaArrays.of(values));
  }

  /** Allocates memory on the GPU, and copies the arrays into it, end to end. */
  public DeviceBuffer upload(JavaArrays values) {
    return fillOrClose(allocate(values.byteSize()), values);
  }

  static DeviceBuffer fillOrClose(DeviceBuffer buffer, JavaArrays values) {
    try {
      buffer.copyFrom(values);
      return buffer;
    } catch (RuntimeException | Error e) {
      buffer.close();
      throw e;
    }
  }

  /**
   * Allocates memory on the GPU, and loads the whole file into it as {@link CudaMemory#loadFrom}
   * does.
   */
  public DeviceBuffer upload(Path file) throws IOException {
    return fillOrClose(allocate(Files.size(file)), file);
  }

  static DeviceBuffer fillOrClose(DeviceBuffer buffer, Path file) throws IOException {
    try {
      buffer.loadFrom(file);
      return buffer;
    } catch (IOException | RuntimeException | Error e) {
      buffer.close();
      throw e;
    }
  }

  /** Allocates page-locked host memory. */
  public PinnedBuffer allocatePinned(long byteSize, HostFlag... flags) {
    return new PinnedBuffer(open.allocate(hostKind(flags), byteSize));
  }

  /** The waiting form, like {@link #allocate(long, Duration)}. */
  public PinnedBuffer allocatePinned(long byteSize, Duration timeout, HostFlag... flags) {
    return new PinnedBuffer(open.allocate(hostKind(flags), byteSize, timeout));
  }

  /** Allocates page-locked host memory that kernels can use in place. */
  public MappedBuffer allocateMapped(long byteSize, HostFlag... flags) {
    requireMapping();
    return new MappedBuffer(open.allocate(hostKind(flags), byteSize));
  }

  /** The waiting form, like {@link #allocate(long, Duration)}. */
  public MappedBuffer allocateMapped(long byteSize, Duration timeout, HostFlag... flags) {
    requireMapping();
    return new MappedBuffer(open.allocate(hostKind(flags), byteSize, timeout));
  }

  private static MemoryKind hostKind(HostFlag[] flags) {
    MemoryKind kind = MemoryKind.PINNED;
    for (HostFlag flag : flags) {
      kind =
          switch (flag) {
            case WRITE_COMBINED -> MemoryKind.WRITE_COMBINED;
          };
    }
    return kind;
  }

  private void requireMapping() {
    if (!info.supportsMappedMemory()) {
      throw new UnsupportedOperationException(
          info.name() + " cannot map host memory; use allocatePinned and copy");
    }
  }

  /**
   * Allocates unified memory. It is refused if all managed memory on this GPU together would pass
   * what the card has free, unless the builder allows oversubscription. Without concurrent managed
   * access it is {@linkplain DeviceInfo#isManagedMemoryMapped mapped memory underneath}.
   *
   * @throws UnsupportedOperationException if the GPU has no managed memory, or has neither
   *     concurrent access nor mapping and the builder does not allow exclusive access
   */
  public ManagedBuffer allocateManaged(long byteSize) {
    return new ManagedBuffer(open.allocate(MemoryKind.MANAGED, byteSize));
  }

  /** The waiting form, like {@link #allocate(long, Duration)}. */
  public ManagedBuffer allocateManaged(long byteSize, Duration timeout) {
    return new ManagedBuffer(open.allocate(MemoryKind.MANAGED, byteSize, timeout));
  }

  /** Allocates rows on the GPU, each padded to a multiple of 512 bytes. */
  public PitchedBuffer allocatePitched(long rowBytes, long rows) {
    return allocatePitched(rowBytes, rows, 1);
  }

  /** Allocates layers of padded rows on the GPU. */
  public PitchedBuffer allocatePitched(long rowBytes, long rows, long layers) {
    Shape shape = Shape.padded(rowBytes, rows, layers);
    return new PitchedBuffer(
        Allocator.pitched(open.allocate(MemoryKind.DEVICE, shape.layerPitch() * layers), shape));
  }

  /** The waiting form, like {@link #allocate(long, Duration)}. */
  public PitchedBuffer allocatePitched(long rowBytes, long rows, long layers, Duration timeout) {
    Shape shape = Shape.padded(rowBytes, rows, layers);
    return new PitchedBuffer(
        Allocator.pitched(
            open.allocate(MemoryKind.DEVICE, shape.layerPitch() * layers, timeout), shape));
  }

  /** Allocates pinned rows with the size and the pitch of {@code model}. */
  public PinnedRows allocatePinnedRows(PitchedBuffer model, HostFlag... flags) {
    long rows = model.rows() * model.layers();
    return new PinnedRows(
        allocatePinned(rows * model.pitch(), flags), model.rowBytes(), rows, model.pitch());
  }

  /**
   * Allocates device memory that {@link DeviceBuffer#export} can share. It comes straight from the
   * driver, zeroed and in whole 2 MiB blocks, so that an importer can reach nothing else.
   */
  public DeviceBuffer allocateShareable(long byteSize) {
    return new DeviceBuffer(Allocator.allocateShareable(open.heap, byteSize));
  }

  /**
   * Allocates device memory that may move to pinned memory while it is idle, when the device needs
   * the room. It comes back, with its bytes, when work names it. It takes whole pages, 2 MiB on
   * today's GPUs.
   *
   * <p>{@link DeviceBuffer#deviceAddress} keeps it on the device until it is closed, unless it is
   * called inside a {@link CudaStream#runForeign} that names the buffer.
   *
   * @throws CudaOutOfMemoryException if the device has no room, and spilling cannot make any
   * @throws UnsupportedOperationException if the GPU has no virtual memory management
   */
  public DeviceBuffer allocateSpillable(long byteSize) {
    return new DeviceBuffer(open.allocateSpillable(byteSize));
  }

  /**
   * Reserves addresses for an empty buffer that can grow in place to {@code maxBytes}. That takes
   * no memory, so it may be more than the limit.
   *
   * @throws IllegalArgumentException if the size is negative
   * @throws UnsupportedOperationException if the GPU has no virtual memory management
   */
  public GrowableBuffer reserve(long maxBytes) {
    return new GrowableBuffer(Growable.reserve(open.heap, null, maxBytes));
  }

  /**
   * Opens what another process has exported. Closing the result leaves the memory to its owner.
   *
   * @throws IllegalArgumentException if the bytes are damaged, or name nothing that can be opened
   */
  public DeviceBuffer openShared(byte[] exported) {
    return new DeviceBuffer(open.openShared(exported));
  }

  /**
   * Wraps another library's device memory. cubuf never frees it, and orders work on it only through
   * this one wrapper. It must outlast the wrapper and its queued work, which is outside cubuf's
   * promises.
   */
  public DeviceBuffer borrow(long deviceAddress, long byteSize) {
    return new DeviceBuffer(open.borrow(deviceAddress, byteSize));
  }

  /**
   * Pins the remaining bytes of a direct or file-mapped buffer in place, and keeps the buffer
   * reachable until the result is closed. It counts against the pinned limit. A read-only buffer
   * can only be read. Truncating a file while it is registered is outside cubuf's promises.
   *
   * @throws IllegalArgumentException if the buffer is not direct, belongs to an {@code Arena} that
   *     could free it, or overlaps memory that is already pinned
   */
  public PinnedBuffer register(ByteBuffer direct) {
    return new PinnedBuffer(Allocator.register(open.heap, direct));
  }

  /** Like {@link #register(ByteBuffer)}, and lets kernels use the buffer in place. */
  public MappedBuffer registerMapped(ByteBuffer direct) {
    requireMapping();
    return new MappedBuffer(Allocator.register(open.heap, direct));
  }

  /**
   * Tells whether arrays can be {@linkplain #register(double[]) registered}. That takes a device
   * that can register memory, and HotSpot without {@code -Xcheck:jni}, with G1 on Java 22 or later
   * (but not 25 to 25.0.2) or with Shenandoah in its default mode.
   */
  public boolean canRegisterArrays() {
    return Allocator.canRegisterArrays(open.heap);
  }

  /**
   * Pins the array where it lies in the heap, and returns its own memory as a buffer. It counts
   * against the pinned limit. Until that is closed, the bus reads and writes the array itself in
   * every copy of it, and those copies are ordered with the buffer's work. Java's own reads and
   * writes are not: call {@link HostBuffer#await()} first. The buffer has no views.
   *
   * <p>Closing does not wait: queued work goes on using the array, and later copies of the array
   * follow that work. Registering it again waits until the driver has let go, which takes until the
   * GPU's running kernels have ended.
   *
   * @throws UnsupportedOperationException unless {@link #canRegisterArrays()}, with what would work
   * @throws IllegalArgumentException if the array is already registered, with any device
   */
  public PinnedBuffer register(double[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Double.BYTES));
  }

  /** Like {@link #register(double[])}. */
  public PinnedBuffer register(byte[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Byte.BYTES));
  }

  /** Like {@link #register(double[])}. */
  public PinnedBuffer register(short[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Short.BYTES));
  }

  /** Like {@link #register(double[])}. */
  public PinnedBuffer register(char[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Character.BYTES));
  }

  /** Like {@link #register(double[])}. */
  public PinnedBuffer register(int[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Integer.BYTES));
  }

  /** Like {@link #register(double[])}. */
  public PinnedBuffer register(long[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Long.BYTES));
  }

  /** Like {@link #register(double[])}. */
  public PinnedBuffer register(float[] values) {
    return new PinnedBuffer(registerArray(values, values.length, Float.BYTES));
  }

  /**
   * Like {@link #register(double[])}, and lets kernels use the array in place. Its address is
   * aligned only to the size of an element.
   */
  public MappedBuffer registerMapped(double[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Double.BYTES));
  }

  /** Like {@link #registerMapped(double[])}. */
  public MappedBuffer registerMapped(byte[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Byte.BYTES));
  }

  /** Like {@link #registerMapped(double[])}. */
  public MappedBuffer registerMapped(short[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Short.BYTES));
  }

  /** Like {@link #registerMapped(double[])}. */
  public MappedBuffer registerMapped(char[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Character.BYTES));
  }

  /** Like {@link #registerMapped(double[])}. */
  public MappedBuffer registerMapped(int[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Integer.BYTES));
  }

  /** Like {@link #registerMapped(double[])}. */
  public MappedBuffer registerMapped(long[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Long.BYTES));
  }

  /** Like {@link #registerMapped(double[])}. */
  public MappedBuffer registerMapped(float[] values) {
    requireMapping();
    return new MappedBuffer(registerArray(values, values.length, Float.BYTES));
  }

  private Region registerArray(Object array, long length, int elementBytes) {
    return Allocator.registerArray(open.heap, array, length * elementBytes);
  }

  /**
   * Compiles CUDA C++ with NVRTC, or takes the result from the user's cache. Declare kernels {@code
   * extern "C"}. The host device compiles nothing, and returns its stand-in kernels.
   *
   * @throws IllegalArgumentException if the source is over 16 MiB, or nests or chains over 100,000
   *     tokens in one statement
   * @throws CudaUnavailableException if no NVRTC 12 or 13 for this GPU and driver can be found
   * @throws CudaException with the compiler's log, if the source is wrong
   */
  public CudaModule compile(String cudaSource) {
    return compile(cudaSource, List.of());
  }

  /** Like {@link #compile(String)}, with NVRTC options such as {@code -DN=4}. */
  public CudaModule compile(String cudaSource, List<String> options) {
    return load(open.compile(cudaSource, options));
  }

  /**
   * Loads PTX, a cubin or a fatbin. A malformed binary image is outside cubuf's promises.
   *
   * @throws CudaException with the JIT compiler's log, if the image is refused
   */
  public CudaModule load(byte[] image) {
    return new CudaModule(open.load(image), hostKernels);
  }

  /**
   * Returns the host device's controls for tests.
   *
   * @throws UnsupportedOperationException on a GPU
   */
  public HostControls hostControls() {
    if (!info.isHost()) {
      throw new UnsupportedOperationException(
          "Only the host device has controls; use Device.host()");
    }
    return new HostControls(open.heap);
  }

  /**
   * Waits for queued work, then closes all that this device made. An interrupt does not cut the
   * wait short, and a second call does nothing.
   *
   * @throws RuntimeException after closing, what queued work has thrown that no caller has seen
   * @throws IllegalStateException inside an action; or, after closing, if the device is strict and
   *     a buffer has leaked
   */
  @Override
  public void close() {
    if (!info.isHost() && !ActionScope.isActive()) {
      Warmup.await();
    }
    open.close();
  }

  @Override
  public String toString() {
    return "Device[" + info + "]";
  }

  /** The settings of a device. Each setter throws {@link IllegalArgumentException} out of range. */
  public static final class Builder {
    private final Settings settings = new Settings();
    private final Map<String, HostKernel> hostKernels = new HashMap<>();
    private HostProfile profile = HostProfile.standard();
    private boolean hostOnly;
    private boolean orHost;

    private Builder() {}

    /** Chooses a GPU. The default is 0. */
    public Builder ordinal(int ordinal) {
      settings.ordinal = (int) notNegative(ordinal, "ordinal");
      return this;
    }

    /** Chooses the host device. */
    public Builder host() {
      hostOnly = true;
      return this;
    }

    /** Chooses a host device that imitates other hardware. */
    public Builder host(HostProfile profile) {
      this.profile = Objects.requireNonNull(profile, "profile");
      return host();
    }

    /** Falls back to the host device if CUDA is not available. */
    public Builder orHost() {
      orHost = true;
      return this;
    }

    /**
     * Limits pinned, mapped, write-combined and registered memory together. Setting it pins
     * nothing. The default is half of the container's or machine's memory that the Java heap cannot
     * take, and at least a sixteenth of it all.
     */
    public Builder pinnedLimit(long bytes) {
      settings.pinnedLimit = notNegative(bytes, "pinnedLimit");
      return this;
    }

    /** Limits device and pitched memory. The default is the size of the card. */
    public Builder deviceLimit(long bytes) {
      settings.deviceLimit = notNegative(bytes, "deviceLimit");
      return this;
    }

    /**
     * Limits managed memory. By default only the card's free memory does; where it is {@linkplain
     * DeviceInfo#isManagedMemoryMapped mapped}, the default is that of {@link #pinnedLimit}.
     */
    public Builder managedLimit(long bytes) {
      settings.managedLimit = notNegative(bytes, "managedLimit");
      return this;
    }

    /** Limits the wholly idle slabs that each pool keeps for reuse. The default is 2 GiB. */
    public Builder cacheLimit(long bytes) {
      settings.cacheLimit = notNegative(bytes, "cacheLimit");
      return this;
    }

    /**
     * Forces a collection each time this much more closed memory is withheld for views that cannot
     * be revoked, like NIO views before Java 25. The default is 1 GiB.
     */
    public Builder collectAfterWithheld(long bytes) {
      settings.collectAfterBytes = Math.max(1, notNegative(bytes, "collectAfterWithheld"));
      return this;
    }

    /**
     * Sets the threads, the caller included, that move one large array, NIO buffer or file: 1 to
     * 256. The default is the system property {@code cubuf.copyThreads}, or else the processors
     * that the JVM may use, up to 15.
     */
    public Builder copyThreads(int threads) {
      if (threads < 1 || threads > Settings.MOST_COPY_THREADS) {
        throw new IllegalArgumentException(
            "copyThreads must be 1 to " + Settings.MOST_COPY_THREADS + ", not " + threads);
      }
      settings.copyThreads = threads;
      return this;
    }

    /** Lets managed memory pass what the card has free. That can be very slow, or hang a GPU. */
    public Builder allowOversubscription() {
      settings.oversubscription = true;
      return this;
    }

    /**
     * Takes the driver's managed memory even without concurrent managed access, where mapped memory
     * would stand in for it. Making a view, or {@code await()}, then waits for every stream on the
     * GPU. Touching or copying a view while any kernel runs kills the process there, which is
     * outside cubuf's promises.
     */
    public Builder allowExclusiveManagedAccess() {
      settings.exclusiveManagedAccess = true;
      return this;
    }

    /**
     * Records a stack trace for each allocation, for leak reports and out-of-memory errors. It
     * costs microseconds.
     */
    public Builder trackAllocations() {
      settings.trackAllocations = true;
      return this;
    }

    /** Makes {@link Device#close} throw if a buffer is still open, or was reclaimed unclosed. */
    public Builder strict() {
      settings.strict = true;
      return this;
    }

    /** Zeroes each allocation at once, padding included, and not at its first use. */
    public Builder zeroFreshMemory() {
      settings.zeroes = true;
      settings.zeroesAtOnce = true;
      return this;
    }

    /**
     * Never zeroes an allocation, so that it may show an earlier buffer's bytes. That saves time
     * only where fresh memory is first used by a kernel or through a view. The host device fills
     * new slabs with 0xA5.
     */
    public Builder uninitializedMemory() {
      settings.zeroes = false;
      settings.zeroesAtOnce = false;
      return this;
    }

    /**
     * Shows {@link Device#stats} in JMX, as {@code dev.cubuf:type=Device,id=N}, while the device is
     * open. It does nothing in a runtime without {@code java.management}.
     */
    public Builder jmx() {
      settings.jmx = true;
      return this;
    }

    /** Supplies the Java stand-in that the host device runs for a kernel. A GPU ignores it. */
    public Builder hostKernel(String name, HostKernel standIn) {
      hostKernels.put(
          Objects.requireNonNull(name, "name"), Objects.requireNonNull(standIn, "standIn"));
      return this;
    }

    /** Declares a variable, zeroed, in each module of the host device. A GPU ignores it. */
    public Builder hostVariable(String name, long byteSize) {
      settings.hostVariables.put(
          Objects.requireNonNull(name, "name"), notNegative(byteSize, "byteSize"));
      return this;
    }

    /**
     * Opens the device.
     *
     * @throws CudaUnavailableException if the native library or the chosen GPU is not there
     */
    public Device open() {
      if (hostOnly || (orHost && !isCudaAvailable())) {
        return new Device(
            OpenDevice.host(settings, profile.features, profile.memoryBytes), hostKernels);
      }
      Warmup.start(settings.copyThreads);
      return new Device(OpenDevice.gpu(settings), hostKernels);
    }

    private static long notNegative(long value, String name) {
      if (value < 0) {
        throw new IllegalArgumentException(name + " must not be negative: " + value);
      }
      return value;
    }
  }
}
