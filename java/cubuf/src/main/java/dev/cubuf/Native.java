package dev.cubuf;

import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.jspecify.annotations.Nullable;

/**
 * The native library's functions. {@link NativeLoader#require} must come first.
 *
 * <p>Handles are checked indexes, never pointers: a stale one throws {@link IllegalStateException}.
 * Text crosses as UTF-8. A region is {@link Region#wire}, accesses are {@link Access#wire}. Queuing
 * returns the work's sequence number on its stream; a stream and such a number make a fence.
 */
final class Native {
  /** In place of a sequence number: the request is valid, but the device cannot do it by itself. */
  static final long NOT_QUEUED = -1;

  /** For a device argument: the GPU that the ordinal names, which need not be open. */
  static final long BY_ORDINAL = 0;

  /** For a token argument: nobody is to be told. */
  static final long NO_TOKEN = 0;

  private Native() {}

  // Devices

  static native int gpuCount();

  static native byte[] name(long device, int ordinal);

  /** In the order of {@link DeviceInfo}'s constructor. */
  static native long[] attributes(long device, int ordinal);

  static native long freeMemory(long device, int ordinal);

  static native long machineMemory();

  /** The settings are {@code Device.Builder.settings()}. */
  static native long openGpu(int ordinal, long[] settings);

  static native long openHost(int features, long memoryBytes, long[] settings);

  static native void releaseDevice(long device);

  /** Throws if the device has had a fatal error. */
  static native void checkDevice(long device);

  /**
   * By kind: bytes in use, reserved and allowed; closed blocks awaiting work; slabs being freed.
   */
  static native long[] usage(long device);

  static native void trim(long device);

  /** Frees cached memory, and caches none from now on. */
  static native void stopCaching(long device);

  static native void failCalls(long device, long callsFromNow, long count, int code);

  static native void panicInCall(long device, long callsFromNow);

  /** Driver calls made, and driver objects alive. */
  static native long[] hostCounters(long device);

  static native void declareHostVariable(long device, byte[] name, long byteSize);

  // Memory

  static native long allocate(long device, int kind, long byteSize);

  static native long allocateShareable(long device, long byteSize);

  static native byte[] exportShared(long allocation);

  static native long openShared(long device, byte[] driverHandle, long offset, long byteSize);

  static native long borrow(long device, long address, long byteSize);

  /** The token is posted once the driver has let go of the memory. */
  static native long register(
      long device, long address, long byteSize, boolean readOnly, long token);

  /** Refuses new work; the handle stays valid. */
  static native void closeAllocation(long allocation);

  /** Closes the allocation, and gives its memory back once the queued work is done. */
  static native void free(long allocation);

  static native long deviceAddress(long allocation);

  static native long hostAddress(long allocation);

  /** An unguarded buffer: the caller keeps the allocation from being freed while it is used. */
  static native ByteBuffer window(long allocation, long offset, int byteSize);

  /** The fences of the work queued on a region, as pairs. */
  static native long[] pendingWork(long[] region);

  static native void advise(long[] region, int advice, boolean set);

  static native boolean follows(long[] region, int advice);

  static native int lastPrefetch(long[] region);

  // Streams

  static native long newStream(long device);

  static native long borrowStream(long device, long driverHandle);

  /** Refuses new work, and returns the last sequence number. */
  static native long closeStream(long stream);

  /** Closes it too. The handle lasts until the work is done; then its fences count as passed. */
  static native void releaseStream(long stream);

  static native long driverHandle(long stream);

  static native long lastQueued(long stream);

  static native boolean hasPassed(long stream, long sequence, long spinNanos);

  /**
   * Spins for a moment on the last work of a stream, with less delay than polling has. If it is
   * done, this throws as {@link #throwDeferred} does, or returns true.
   */
  static native boolean finishSoon(long stream, long sequence);

  /** The sequence number of the work that {@link #throwDeferred} would throw for, or 0. */
  static native long firstDeferred(long stream);

  /** Throws, once, what went wrong with work that was handed to the driver in the background. */
  static native void throwDeferred(long stream);

  static native long copy(long stream, long[] source, long[] target);

  /** {@link #copy} for two linear regions, without the cost of reading arrays. */
  static native long copyLinear(
      long stream, long source, long from, long target, long to, long byteSize);

  static native long fill(long stream, long[] region, long pattern, int patternBytes);

  static native long prefetch(long stream, long[] region, boolean toDevice);

  static native long waitFor(long stream, long otherStream, long sequence);

  /** Queues a fence that also covers what other libraries have queued on the driver's stream. */
  static native long mark(long stream);

  static native long newTimer(long device);

  static native long startTimer(long stream, long timer);

  static native double elapsedMillis(long startTimer, long endTimer);

  static native void releaseTimer(long timer);

  /**
   * Queues work that Java does. Its turn comes when all before it is done or, if it is foreign,
   * handed to the driver. Then the token is posted and {@link #isTaskReady} says so.
   */
  static native long task(long stream, long[] accesses, boolean foreign, long token);

  static native boolean isTaskReady(long stream, long sequence, long spinNanos);

  /** Ends a task. Before its turn, this abandons it. */
  static native void finishTask(long stream, long sequence);

  /** Posts the token when the fence has passed, or the device is lost. */
  static native void watch(long stream, long sequence, long token);

  /** Moves waiting work along until there are tokens to return. */
  static native long[] nextTokens();

  // Staging. The regions are held, and ordered, by a task.

  /** A buffer of {@code byteSize} bytes for {@link #stage}, which is never freed. */
  static native ByteBuffer slot(int index, int byteSize, int numaNode);

  /** Queues a copy between a slot and a region's bytes, counted in copy order from {@code at}. */
  static native long stage(
      long stream,
      long[] region,
      long at,
      int slot,
      int slotOffset,
      int byteSize,
      boolean up,
      boolean more);

  /** Like {@link #stage} for a whole region, with no task: queued only if it need not wait. */
  static native long stageAlone(long stream, long[] region, int slot, int slotOffset, boolean up);

  /** The address of a C function {@code (source, target, bytes)} that does {@link #streamInto}. */
  static native long streamingFunction();

  /** The address of a C function {@code (source, target, bytes)} that copies. */
  static native long copyFunction();

  /**
   * The address of a C function {@code (source, target, bytes)} that does {@link #prefetchBoth}.
   */
  static native long prefetchFunction();

  /** Hints that the bytes at an address are about to be copied into a piece. Any address does. */
  static native void prefetchBoth(long source, ByteBuffer piece);

  /** Hints that the bytes at an address are about to be written. Any address does. */
  static native void prefetchTarget(long target, int bytes);

  /**
   * Where an object was a moment ago, which is good for a prefetch and nothing else. Only for
   * HotSpot 17 to 21: it looks inside a JNI reference.
   */
  static native long whereabouts(Object object);

  /**
   * Copies between host memory, as in {@link #stage}, and all of a direct buffer of cubuf's own.
   */
  static native void copyOnCpu(long[] region, long at, ByteBuffer buffer, boolean intoRegion);

  /** Copies all of one direct buffer that cannot fault into another, past the CPU's caches. */
  static native void streamInto(ByteBuffer source, ByteBuffer target);

  static native void runNear(int numaNode);

  // Kernels

  /** The file names are separated by line feeds. Returns NVRTC's major * 1000 + minor * 10. */
  static native int loadNvrtc(byte[] candidates);

  /** The options each end in a NUL. */
  static native byte[] compile(byte[] source, byte[] options, int computeCapability);

  static native long loadModule(long device, byte[] image);

  static native void closeModule(long module);

  static native long kernel(long module, byte[] name);

  static native void releaseKernel(long kernel);

  static native int bestBlockSize(long kernel, int sharedBytes);

  /** The allocation's handle, and its size. */
  static native long[] variable(long module, byte[] name);

  /** With a token this queues a task in place of the kernel. See {@link Arguments#wire}. */
  static native long launch(long stream, long kernel, long[] launch, long token);

  // The JVM

  static native long addressOf(Buffer direct);

  /** Reads a reference field of the object's own class, whatever its access. */
  static native @Nullable Object readField(Object object, Field field);

  static native void forceCollection();

  static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static String text(byte[] utf8) {
    return new String(utf8, StandardCharsets.UTF_8);
  }
}
