package dev.cubuf;

import dev.cubuf.internal.copy.ArraySequence;
import dev.cubuf.internal.copy.ArraysSide;
import dev.cubuf.internal.copy.Direction;
import dev.cubuf.internal.copy.HostSide;
import dev.cubuf.internal.copy.Router;
import dev.cubuf.internal.copy.ShortCopy;
import dev.cubuf.internal.device.OpenDevice;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.ValueCode;
import dev.cubuf.internal.memory.Allocation;
import dev.cubuf.internal.memory.Region;
import dev.cubuf.internal.memory.RegisteredArrays;
import dev.cubuf.internal.queue.WorkQueue;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The device memory that stands in for the arrays of one {@link Kernel#run}. */
final class ArrayArguments implements AutoCloseable {
  private static final class Mirror {
    final int index;
    final ArraySequence arrays;
    @Nullable HostSide result;
    @Nullable Region memory;

    // Small copies share the kernel's stream and its wait, which saves a third of a small run.
    long queuedUpload = Native.NONE;
    long queuedDownload = Native.NONE;

    Mirror(int index, ArraySequence arrays) {
      this.index = index;
      this.arrays = arrays;
    }
  }

  private final Object[] given;
  private final List<Mirror> mirrors = new ArrayList<>(4);

  /** For each argument, if it is an array. */
  private final @Nullable Mirror[] mirrorAt;

  private final boolean[] isWritten;

  /** Refuses what does not suit the kernel, and takes no memory yet. */
  ArrayArguments(long kernel, Object[] arguments) {
    // Java spreads a lone double[][] over the varargs.
    given =
        arguments.getClass().getComponentType().isArray()
            ? new Object[] {arguments}
            : arguments.clone();
    mirrorAt = new Mirror[given.length];
    isWritten = new boolean[given.length];
    for (int i = 0; i < given.length; i++) {
      Object value = unwrapped(i);
      if (value instanceof JavaArrays || (value != null && value.getClass().isArray())) {
        Mirror mirror = mirrorOf(value, i);
        mirrorAt[i] = mirror;
        isWritten[i] =
            Native.mayWriteArray(kernel, i, codeOf(mirror.arrays))
                && !(given[i] instanceof ReadOnly);
        if (isWritten[i] && mirror.result == null) {
          mirror.result = ArraysSide.of(mirror.arrays, false, Direction.DOWNLOAD);
        }
      }
    }
    if (mirrors.size() > 1) {
      requireNoSharedRow();
    }
    if (RegisteredArrays.hasAny()) {
      for (int i = 0; i < given.length; i++) {
        requireNoWriteInPlace(given[i], i);
      }
    }
  }

  private @Nullable Object unwrapped(int index) {
    return given[index] instanceof ReadOnly wrapped ? wrapped.value : given[index];
  }

  @SuppressWarnings("ReferenceEquality")
  private Mirror mirrorOf(Object value, int index) {
    for (Mirror known : mirrors) {
      if (unwrapped(known.index) == value) {
        return known;
      }
    }
    ArraySequence arrays = value instanceof JavaArrays list ? list.arrays : ArraySequence.of(value);
    if (value instanceof Object[] && !arrays.isRectangular()) {
      throw new IllegalArgumentException(
          "The rows of argument "
              + index
              + " are ragged; to pass them end to end, use JavaArrays.of(rows)");
    }
    Mirror mirror = new Mirror(index, arrays);
    mirrors.add(mirror);
    return mirror;
  }

  /** One with no arrays has no type, and suits any pointer. */
  private static int codeOf(ArraySequence arrays) {
    if (arrays.arrays().isEmpty()) {
      return ValueCode.BUFFER;
    }
    return switch (arrays.element) {
      case BYTE -> ValueCode.BYTE;
      case SHORT -> ValueCode.SHORT;
      case CHAR -> ValueCode.CHAR;
      case INT -> ValueCode.INT;
      case LONG -> ValueCode.LONG;
      case FLOAT -> ValueCode.FLOAT;
      case DOUBLE -> ValueCode.DOUBLE;
    };
  }

  /**
   * It would be in two memories, so a write through one argument would be lost, or unseen by the
   * other.
   */
  @SuppressWarnings("ReferenceEquality")
  private void requireNoSharedRow() {
    IdentityHashMap<Object, Mirror> owners = new IdentityHashMap<>(4);
    for (Mirror mirror : mirrors) {
      for (Object array : mirror.arrays.arrays()) {
        Mirror owner = owners.putIfAbsent(array, mirror);
        if (owner != null
            && owner != mirror
            && (owner.result != null || mirror.result != null)
            && Array.getLength(array) > 0) {
          throw new IllegalArgumentException(
              "Arguments "
                  + owner.index
                  + " and "
                  + mirror.index
                  + " share an array that the kernel may write; pass the same object for both, or a"
                  + " copy");
        }
      }
    }
  }

  /** An array that comes back would overwrite what the kernel has written to it in place. */
  private void requireNoWriteInPlace(@Nullable Object argument, int index) {
    if (argument instanceof Struct struct) {
      struct.fields.forEach(field -> requireNoWriteInPlace(field, index));
    } else if (argument instanceof MappedBuffer || argument instanceof Selection) {
      Allocation written = Facades.region((CudaMemory) argument).allocation;
      for (Mirror mirror : mirrors) {
        if (mirror.result != null
            && mirror.arrays.arrays().stream().anyMatch(it -> RegisteredArrays.isOf(it, written))) {
          throw new IllegalArgumentException(
              "Argument "
                  + index
                  + " is the registered memory of argument "
                  + mirror.index
                  + ", and the kernel may write both; pass the buffer for both, or mark one as"
                  + " read-only");
        }
      }
    }
  }

  /** Returns the arguments, with a buffer in the place of each array. */
  Object[] upload(OpenDevice device, WorkQueue queue) {
    for (Mirror mirror : mirrors) {
      mirror.memory = device.allocate(MemoryKind.DEVICE, mirror.arrays.byteSize());
      HostSide source = ArraysSide.of(mirror.arrays, false, Direction.UPLOAD);
      mirror.queuedUpload = ShortCopy.queue(queue, source, Direction.UPLOAD, mirror.memory);
      if (mirror.queuedUpload == Native.NONE) {
        Router.upload(source, mirror.memory);
      }
    }
    Object[] arguments = Arrays.copyOf(given, given.length, Object[].class);
    for (int i = 0; i < arguments.length; i++) {
      Mirror mirror = mirrorAt[i];
      if (mirror != null) {
        DeviceBuffer buffer = new DeviceBuffer(Objects.requireNonNull(mirror.memory));
        arguments[i] = isWritten[i] ? buffer : buffer.readOnly();
      }
    }
    return arguments;
  }

  /** They reach the arrays only in {@link #download}. */
  void queueSmallDownloads(WorkQueue queue) {
    for (Mirror mirror : mirrors) {
      if (mirror.result != null) {
        Region memory = Objects.requireNonNull(mirror.memory);
        mirror.queuedDownload = ShortCopy.queue(queue, mirror.result, Direction.DOWNLOAD, memory);
      }
    }
  }

  void download() {
    for (Mirror mirror : mirrors) {
      if (mirror.result == null) {
        continue;
      }
      if (mirror.queuedDownload == Native.NONE) {
        Router.download(Objects.requireNonNull(mirror.memory), mirror.result);
      } else {
        ShortCopy.drain(mirror.queuedDownload, mirror.result);
      }
    }
  }

  @Override
  public void close() {
    // An iterator could fail on a full heap.
    for (int i = 0; i < mirrors.size(); i++) {
      Mirror mirror = mirrors.get(i);
      Native.releaseShort(mirror.queuedUpload);
      Native.releaseShort(mirror.queuedDownload);
      if (mirror.memory != null) {
        mirror.memory.close();
      }
    }
  }
}
