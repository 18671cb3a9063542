package dev.cubuf.internal.jni;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.function.LongBinaryOperator;
import org.jspecify.annotations.Nullable;

/** Generated from rust/cubuf-jni, which describes it all. Load the library first. */
public final class Native {
  public static final long NOT_QUEUED = -1;
  public static final long NONE = 0;
  public static final long DEVICE_WITNESS = -1;
  public static final long CALLER_WITNESS = -2;

  private Native() {}

  public interface Limits {
    int PINNED = 0;
    int DEVICE = 1;
    int MANAGED = 2;
    int CACHE = 3;
    int OVERSUBSCRIPTION = 4;
    int EXCLUSIVE_MANAGED_ACCESS = 5;
    int ZEROES = 6;
    int MAPPED_MANAGED = 7;
    int PLACES_MANAGED = 8;
    int LENGTH = 9;
  }

  public interface Attributes {
    int FEATURES = 0;
    int TOTAL_MEMORY = 1;
    int COMPUTE_CAPABILITY = 2;
    int MULTIPROCESSORS = 3;
    int COPY_ENGINES = 4;
    int DRIVER_VERSION = 5;
    int NUMA_NODE = 6;
    int MAPS_MANAGED = 7;
    int UUID_HIGH = 8;
    int UUID_LOW = 9;
    int LENGTH = 10;
  }

  public interface Account {
    int IN_USE = 0;
    int RESERVED = 1;
    int LIMIT = 2;
    int AWAITING_WORK = 3;
    int IN_TRANSIT = 4;
    int PEAK = 5;
    int LENGTH = 6;
  }

  public interface BudgetAccount {
    int IN_USE = 0;
    int TAKEN = 1;
    int LENGTH = 2;
  }

  public interface Spilled {
    int AWAY = 0;
    int COPIED_OUT = 1;
    int COPIED_BACK = 2;
    int LENGTH = 3;
  }

  public interface Shortage {
    int SPACE = 0;
    int REQUESTED = 1;
    int USED = 2;
    int ALLOWED = 3;
    int LENGTH = 4;
  }

  public interface Area {
    int ALLOCATION = 0;
    int OFFSET = 1;
    int ROW_BYTES = 2;
    int ROWS = 3;
    int LAYERS = 4;
    int PITCH = 5;
    int LAYER_PITCH = 6;
    int TRANSPOSE_BYTES = 7;
    int PICKED = 8;
    int LENGTH = 9;
  }

  public interface Use {
    int ALLOCATION = 0;
    int OFFSET = 1;
    int BYTES = 2;
    int WRITES = 3;
    int HAS_AREA = 4;
    int LENGTH = 5;
  }

  public interface Cursor {
    int AT = 0;
    int ADDRESS = 1;
    int BYTES = 2;
    int METHOD = 3;
    int MOVED = 4;
    int THREADS = 5;
    int WAITS_FOR = 6;
    int LENGTH = 7;
  }

  public interface Launch {
    int BLOCKS_X = 0;
    int BLOCKS_Y = 1;
    int BLOCKS_Z = 2;
    int THREADS_X = 3;
    int THREADS_Y = 4;
    int THREADS_Z = 5;
    int SHARED_BYTES = 6;
    int ARGUMENTS = 7;
    int USES = 8;
    int VALUE_LONGS = 9;
    int LENGTH = 10;
  }

  public interface Parameter {
    int BYTES = 0;
    int ALIGNMENT = 1;
    int VALUES = 2;
    int LENGTH = 3;
  }

  public interface SpaceCode {
    int DEVICE = 0;
    int PINNED = 1;
    int WRITE_COMBINED = 2;
    int MANAGED = 3;
  }

  public interface AdviceCode {
    int READ_MOSTLY = 0;
    int PREFER_DEVICE = 1;
    int PREFER_HOST = 2;
    int ACCESSED_BY_DEVICE = 3;
    int ACCESSED_BY_HOST = 4;
  }

  public interface LocationCode {
    int NONE = 0;
    int HOST = 1;
    int DEVICE = 2;
  }

  public interface CategoryCode {
    int BOUNDS = 0;
    int ARGUMENT = 1;
    int ARITHMETIC = 2;
    int CLOSED = 3;
    int UNSUPPORTED = 4;
    int UNAVAILABLE = 5;
    int OUT_OF_MEMORY = 6;
    int FATAL = 7;
    int DRIVER = 8;
  }

  public interface DirectionCode {
    int UPLOAD = 0;
    int DOWNLOAD = 1;
  }

  public interface ReachCode {
    int SYSTEM_CALLS = 0;
    int BULK_MOVES = 1;
    int NATIVE = 2;
  }

  public interface ElementCode {
    int INT8 = 0;
    int UINT8 = 1;
    int INT16 = 2;
    int UINT16 = 3;
    int INT32 = 4;
    int INT64 = 5;
    int FLOAT16 = 6;
    int BFLOAT16 = 7;
    int FLOAT32 = 8;
    int FLOAT64 = 9;
  }

  public interface ValueCode {
    int BOOLEAN = 0;
    int BYTE = 1;
    int SHORT = 2;
    int CHAR = 3;
    int INT = 4;
    int LONG = 5;
    int FLOAT = 6;
    int DOUBLE = 7;
    int BUFFER = 8;
    int STRUCT = 9;
  }

  public interface Feature {
    int INTEGRATED = 1;
    int MAPPING = 2;
    int MANAGED = 4;
    int CONCURRENT_MANAGED = 8;
    int REGISTRATION = 16;
    int READ_ONLY_REGISTRATION = 32;
    int PEER_ACCESS = 64;
    int HOST = 128;
  }

  public static native int gpuCount();

  public static native String name(long device, int ordinal);

  public static native long[] attributes(long device, int ordinal);

  public static native long freeMemory(long device, int ordinal);

  public static native long machineMemory();

  public static native long stagingBytes();

  public static native long openGpu(int ordinal, long[] limits);

  public static native long openHost(int features, long memoryBytes, long[] limits);

  public static native void closeDevice(long device);

  public static native void releaseDevice(long device);

  public static native void checkDevice(long device);

  public static native boolean isLost(long device);

  public static native void inContext(long device, LongBinaryOperator body);

  public static native long hiddenWork(long device);

  public static native long[] usage(long device);

  public static native long bytesCopied(long device, int direction);

  public static native void releaseFinished();

  public static native void trim(long device);

  public static native void failCalls(long device, long callsFromNow, long count, int code);

  public static native void panicInCall(long device, long callsFromNow);

  public static native long driverCalls(long device);

  public static native long liveObjects(long device);

  public static native void declareHostVariable(long device, String name, long bytes);

  public static native long allocate(long device, int space, long bytes);

  public static native long allocateShareable(long device, long bytes);

  public static native byte[] exportShared(long allocation);

  public static native long openShared(long device, byte[] handle, long offset, long bytes);

  public static native long borrow(long device, long address, long bytes);

  public static native long register(
      long device, long address, long bytes, boolean readOnly, long idle, long token);

  public static native void closeAllocation(long allocation);

  public static native void free(long allocation);

  public static native long byteSize(long allocation);

  public static native long deviceAddress(long allocation);

  public static native long hostAddress(long allocation);

  public static native ByteBuffer view(long allocation, long offset, int bytes);

  public static native long pendingWork(long[] region, boolean zeroes);

  public static native void lendToCpu(long allocation, long offset, long bytes, boolean isView);

  public static native boolean hasWork(long[] regions);

  public static native long zeroAll(long allocation, boolean forCpu, boolean mayBlock);

  public static native void advise(long[] region, int advice, boolean set);

  public static native boolean follows(long[] region, int advice);

  public static native int lastPrefetch(long[] region);

  public static native long reserve(long device, long maxBytes);

  public static native long presentSize(long allocation);

  public static native long prepareGrowth(long allocation, long bytes);

  public static native boolean growTo(long allocation, long bytes);

  public static native void shrinkTo(long allocation, long bytes);

  public static native long allocateSpillable(long device, long bytes);

  public static native long[] spilled(long device);

  public static native long makeRoom(
      long device, int space, long bytes, String operation, boolean maySpill);

  public static native long keepOnDevice(long allocation);

  public static native long holdBuffers(long recording);

  public static native boolean isGranted(long ticket);

  public static native void releaseTicket(long ticket);

  public static native long newBudget(long device, String name, long limit);

  public static native void releaseBudget(long budget);

  public static native long[] budgetAccount(long budget);

  public static native long budgetPeak(long budget);

  public static native long allocateWithin(long budget, long bytes);

  public static native long allocateShareableWithin(long budget, long bytes);

  public static native long allocateSpillableWithin(long budget, long bytes);

  public static native long reserveWithin(long budget, long maxBytes);

  public static native long tryAllocate(long device, long bytes);

  public static native long tryAllocateWithin(long budget, long bytes);

  public static native void discharge(long allocation);

  public static native long newStream(long device);

  public static native long borrowStream(long device, long handle);

  public static native long closeStream(long stream);

  public static native void releaseStream(long stream);

  public static native long driverHandle(long stream);

  public static native long lastQueued(long stream);

  public static native boolean hasPassed(long stream, long sequence, long spinNanos);

  public static native boolean isDone(long pending, long spinNanos);

  public static native void releasePending(long pending);

  public static native long prefetch(long stream, long[] region, boolean toDevice);

  public static native long waitFor(long stream, long other, long sequence);

  public static native long mark(long stream);

  public static native long newTimer(long device);

  public static native long startTimer(long stream, long timer);

  public static native double elapsedMillis(long start, long end);

  public static native void releaseTimer(long timer);

  public static native long task(long stream, long[] uses, int count, boolean foreign, long token);

  public static native boolean isTaskReady(long stream, long sequence, long spinNanos);

  public static native long finishTask(long stream, long sequence, @Nullable Throwable thrown);

  public static native void watch(long stream, long sequence, long token);

  public static native long nextToken();

  public static native void restDispatcher();

  public static native long moment();

  public static native long[] failuresOf(long device, long witness, long sequence, long since);

  public static native void tellStream(long device, long witness, long sequence);

  public static native long[] unseenFailures(long device, long since);

  public static native void forgetFailures(long device);

  public static native long witnessOf(long stream);

  public static native @Nullable Throwable exceptionOf(long failure);

  public static native void tell(long failure, long witness);

  public static native boolean isUnseen(long failure);

  public static native long spoilerOf(long stream, long sequence);

  public static native long copy(long stream, long[] source, long[] target, int conversion);

  public static native long copyLinear(
      long stream, long source, long from, long target, long to, long bytes);

  public static native long fill(long stream, long[] target, long pattern, int patternBytes);

  public static native long copyNow(long[] source, long[] target, int conversion);

  public static native long fillNow(long[] target, long pattern, int patternBytes);

  public static native long[] packPicks(long[] rows);

  public static native long convertValue(long bits, int conversion);

  public static native long copyShort(
      long[] regions, int direction, int reach, int conversion, LongBinaryOperator mover);

  public static native long queueShort(
      long stream, long[] regions, int direction, int reach, LongBinaryOperator mover);

  public static native void drainShort(long download, LongBinaryOperator mover);

  public static native void releaseShort(long copy);

  public static native long queueTransfer(
      long stream,
      long token,
      long[] own,
      int direction,
      int reach,
      long[] view,
      int conversion,
      int threads);

  public static native long queueRelay(
      long stream, long token, long[] source, long[] target, int conversion, int threads);

  public static native long sequenceOf(long transfer);

  public static native boolean startTransfer(long transfer, long spinNanos);

  public static native boolean startTransferIfReady(long transfer);

  public static native boolean lead(long transfer, long spinNanos, long[] cursor);

  public static native void beginHelping(long transfer);

  public static native boolean help(long spinNanos, long[] cursor);

  public static native void endHelping(boolean wasMoved);

  public static native boolean displaceCached(int step, boolean isCopyThread);

  public static native boolean stopTransfer(long transfer);

  public static native long endTransfer(long transfer, @Nullable Throwable thrown, boolean isStop);

  public static native ByteBuffer window(long address, int bytes);

  public static native void moveBytes(long source, long target, int bytes, int method);

  public static native void moveThroughDriver(
      long[] view, long at, long piece, long bytes, int direction, int swappedBytes);

  public static native long moveFunction();

  public static native boolean inheritAttributes(byte[] old, byte[] fresh, boolean copiesList);

  public static native void runNear(int numaNode);

  public static native int loadNvrtc(long device, String candidates);

  public static native byte[] compile(
      long device, String candidates, String source, String options);

  public static native long loadModule(long device, byte[] image);

  public static native void closeModule(long module);

  public static native long kernel(long module, String name);

  public static native void releaseKernel(long kernel);

  public static native int bestBlockSize(long kernel, int sharedBytes);

  public static native boolean mayWriteArray(long kernel, int index, int element);

  public static native long variable(long module, String name);

  public static native long launch(long stream, long kernel, long[] launch, long token);

  public static native long newRecording(long device);

  public static native void recordCopy(
      long recording, long[] source, long[] target, int conversion);

  public static native void recordFill(
      long recording, long[] target, long pattern, int patternBytes);

  public static native void recordLaunch(
      long recording, long kernel, long[] launch, boolean isStandIn);

  public static native long finishRecording(long recording);

  public static native void releaseRecording(long recording);

  public static native void checkGraph(long graph);

  public static native long launchGraph(long stream, long graph, long token);

  public static native void runGraphPart(long graph, int index);

  public static native void closeGraph(long graph);

  public static native long addressOf(Buffer direct);

  public static native @Nullable Object readField(
      @Nullable Object object, String name, String descriptor);

  public static native long readLongField(@Nullable Object object, String name);

  public static native void forceCollection();

  public static native boolean lendsElements(@Nullable Object array);

  public static native void keepArrays();

  public static native long holdArray(@Nullable Object array);

  public static native void releaseArray(long address);
}
