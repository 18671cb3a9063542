package dev.cubuf.internal.jvm;

import dev.cubuf.internal.jni.Native;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;

/**
 * Runs what native code says is due, which knows each piece of work only by a token. The work runs
 * on the dispatcher's own thread, so it must not block. If it throws it is run again.
 */
public final class Dispatcher {
  private static final String NAME = "cubuf-dispatcher";
  private static final Map<Long, Runnable> WAITING = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_TOKEN = new AtomicLong(Native.NONE);
  private static volatile boolean isRunning;

  private Dispatcher() {}

  static synchronized void start() {
    if (!isRunning) {
      Daemons.start(NAME, Dispatcher::dispatch);
      isRunning = true;
    }
  }

  static void dismiss(long deadline) {
    Native.restDispatcher();
    while (isRunning && Daemons.pauseUntil(deadline)) {
      // It still has work.
    }
  }

  public static boolean isCurrentThread() {
    return Thread.currentThread().getName().equals(NAME);
  }

  private static synchronized boolean endIfUnwanted() {
    isRunning = Daemons.areWanted();
    return !isRunning;
  }

  /** Returns a token for the work, boxed so that {@link #forget} needs no heap. */
  public static Long expect(Runnable whenDue) {
    Long token = LAST_TOKEN.incrementAndGet();
    try {
      WAITING.put(token, whenDue);
    } catch (OutOfMemoryError e) {
      // The map grows after it has taken the entry.
      forget(token);
      throw e;
    }
    return token;
  }

  /** For a token that may never be posted. */
  public static void forget(Long token) {
    WAITING.remove(token);
  }

  /** Hands a token for the work to {@code nativeCall}, and returns what that returns. */
  public static long schedule(Runnable whenDue, LongUnaryOperator nativeCall) {
    Long token = expect(whenDue);
    try {
      return nativeCall.applyAsLong(token);
    } catch (RuntimeException | Error e) {
      forget(token);
      throw e;
    }
  }

  /** Likewise, with two tokens. */
  public static long schedule(Runnable first, Runnable second, LongBinaryOperator nativeCall) {
    return schedule(first, one -> schedule(second, two -> nativeCall.applyAsLong(one, two)));
  }

  private static void dispatch() {
    long token = Native.NONE;
    while (true) {
      try {
        token = token == Native.NONE ? Native.nextToken() : token;
        if (token != Native.NONE) {
          run(token);
        } else if (endIfUnwanted()) {
          return;
        }
        token = Native.NONE;
      } catch (RuntimeException | Error e) {
        // Out of heap or threads. Dropping a token would hang its stream.
        Daemons.pauseBeforeRetry();
      }
    }
  }

  private static void run(Long token) {
    Runnable work = WAITING.get(token);
    if (work != null) {
      work.run();
      forget(token);
    }
  }
}
