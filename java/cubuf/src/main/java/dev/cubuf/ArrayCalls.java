package dev.cubuf;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.nio.Buffer;

/**
 * On Java 22 and later, native calls on a piece of an array. Each holds up a collection for some
 * microseconds, as a bulk {@code put} does. Both buffers must have exactly {@code bytes} remaining.
 */
final class ArrayCalls {
  private static final MethodHandle STREAM = link(Native.streamingFunction());
  private static final MethodHandle COPY = link(Native.copyFunction());
  private static final MethodHandle PREFETCH = link(Native.prefetchFunction());

  private ArrayCalls() {}

  /** Copies with streaming stores. */
  static void stream(Buffer source, Buffer target, long bytes) {
    try {
      STREAM.invokeExact(source, target, bytes);
    } catch (Throwable e) {
      throw Failures.unchecked(e);
    }
  }

  static void copy(Buffer source, Buffer target, long bytes) {
    try {
      COPY.invokeExact(source, target, bytes);
    } catch (Throwable e) {
      throw Failures.unchecked(e);
    }
  }

  static void prefetch(Buffer first, Buffer second, long bytes) {
    try {
      PREFETCH.invokeExact(first, second, bytes);
    } catch (Throwable e) {
      throw Failures.unchecked(e);
    }
  }

  /** Makes a handle of type {@code (Buffer, Buffer, long)void}. */
  private static MethodHandle link(long functionAddress) {
    try {
      Class<?> linker = foreign("Linker");
      Class<?> option = foreign("Linker$Option");
      Class<?> segment = foreign("MemorySegment");
      Class<?> descriptor = foreign("FunctionDescriptor");
      Object address = foreign("ValueLayout").getField("ADDRESS").get(null);
      Object size = foreign("ValueLayout").getField("JAVA_LONG").get(null);
      Object layouts = arrayOf(foreign("MemoryLayout"), address, address, size);
      Object mayTouchTheHeap =
          arrayOf(option, option.getMethod("critical", boolean.class).invoke(null, true));
      MethodHandle function =
          (MethodHandle)
              linker
                  .getMethod("downcallHandle", segment, descriptor, mayTouchTheHeap.getClass())
                  .invoke(
                      linker.getMethod("nativeLinker").invoke(null),
                      segment.getMethod("ofAddress", long.class).invoke(null, functionAddress),
                      descriptor.getMethod("ofVoid", layouts.getClass()).invoke(null, layouts),
                      mayTouchTheHeap);
      MethodHandle ofBuffer =
          MethodHandles.lookup().unreflect(segment.getMethod("ofBuffer", Buffer.class));
      return MethodHandles.filterArguments(function, 0, ofBuffer, ofBuffer);
    } catch (ReflectiveOperationException e) {
      throw Segments.missingApi(e);
    }
  }

  private static Class<?> foreign(String name) throws ClassNotFoundException {
    return Class.forName("java.lang.foreign." + name);
  }

  private static Object arrayOf(Class<?> type, Object... elements) {
    Object array = Array.newInstance(type, elements.length);
    System.arraycopy(elements, 0, array, 0, elements.length);
    return array;
  }
}
