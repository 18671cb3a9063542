package dev.cubuf.internal.copy;

import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.jni.Native.Cursor;
import dev.cubuf.internal.memory.Region;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/** The bytes of a transfer that one thread has claimed. They start on an element of any size. */
public final class Piece {
  private static final int WINDOW_SHIFT = 30;

  /**
   * Making a buffer through JNI would cost a small copy 3%, so pieces are slices of a few huge
   * ones.
   */
  private static final @Nullable Window[] WINDOWS = new Window[64];

  private record Window(long number, long start, ByteBuffer bytes) {}

  /** A {@link Cursor}, which native code fills. */
  final long[] cursor = new long[Cursor.LENGTH];

  /** See {@link ArrayLines#fetch}. */
  long fetched;

  /** The next step in pushing its thread's pieces out of the core's own cache, or -1. */
  private int displacingStep = -1;

  Piece() {}

  void noteCached() {
    displacingStep = 0;
  }

  /**
   * The bus is slow on lines that a sleeping core has. Works for some microseconds, and returns
   * false if there was nothing left to do.
   */
  boolean displaceSome(boolean isCopyThread) {
    if (displacingStep < 0) {
      return false;
    }
    displacingStep = Native.displaceCached(displacingStep, isCopyThread) ? displacingStep + 1 : -1;
    return true;
  }

  /** The bytes of the host side that come before it. */
  long at() {
    return cursor[Cursor.AT];
  }

  int bytes() {
    return (int) cursor[Cursor.BYTES];
  }

  long address() {
    return cursor[Cursor.ADDRESS];
  }

  /** How native code is to move it, for a side that it reaches. That may convert the elements. */
  int method() {
    return (int) cursor[Cursor.METHOD];
  }

  /** In native order. It must not be kept. */
  ByteBuffer buffer() {
    long number = address() >>> WINDOW_SHIFT;
    int place = (int) (number % WINDOWS.length);
    Window window = WINDOWS[place];
    if (window == null || window.number != number) {
      long start = Math.max(1, number << WINDOW_SHIFT);
      window = new Window(number, start, Native.window(start, (int) Region.MAX_VIEW_BYTES));
      WINDOWS[place] = window;
    }
    return window
        .bytes
        .slice((int) (address() - window.start), bytes())
        .order(ByteOrder.nativeOrder());
  }
}
