package dev.cubuf.internal.queue;

import dev.cubuf.internal.jvm.Daemons;
import dev.cubuf.internal.jvm.Dispatcher;
import dev.cubuf.internal.memory.ActionScope;
import dev.cubuf.internal.memory.Waiter;
import java.io.UncheckedIOException;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The future of queued work. Whoever would complete it from outside only asks the work to stop, and
 * it is done once that has. Its failure counts as seen when it is thrown, or has a dependent stage.
 */
public final class WorkFuture extends GuardedFuture<Void> {
  private static final long SPIN_NANOS = 1_500_000;

  /**
   * What the future is to hold. With {@code isOwnWish}, the caller has asked for it and so knows.
   */
  private record Outcome(@Nullable Throwable thrown, boolean isOwnWish) {}

  private static final Outcome SUCCESS = new Outcome(null, false);

  private final AtomicReference<@Nullable Outcome> requested = new AtomicReference<>();

  // Completing this future runs its continuations, which may have to wait for a thread. Those who
  // join it wait for these instead.
  private final CompletableFuture<Void> settled = new CompletableFuture<>();
  private final CompletableFuture<Void> nearlySettled = new CompletableFuture<>();
  private final Runnable publish = this::publish;

  private volatile @Nullable Outcome outcome;
  private volatile @Nullable QueuedTask task;
  private volatile @Nullable Failures failures;
  private volatile boolean hasDependent;
  private volatile boolean wasTold;

  private final AtomicInteger unsettled;

  WorkFuture(AtomicInteger unsettled) {
    this.unsettled = unsettled;
    unsettled.incrementAndGet();
  }

  /** For one whose work could not be queued. */
  public void abandon() {
    unsettled.decrementAndGet();
  }

  void belongTo(QueuedTask owner) {
    task = owner;
  }

  public boolean isStopRequested() {
    return requested.get() != null;
  }

  /** Wakes those who wait, so that they see the end at once. */
  public void expectEndSoon() {
    nearlySettled.complete(null);
  }

  /** For the work, once it is over. It may be called again if it throws. */
  void settle(@Nullable Failures failed, boolean wasStopped, boolean mayRunContinuations) {
    decide(failed, wasStopped);
    task = null;
    nearlySettled.complete(null);
    settled.complete(null);
    if (mayRunContinuations || (getNumberOfDependents() == 0 && !Dispatcher.isCurrentThread())) {
      publish();
    } else {
      Daemons.CONTINUATIONS.execute(publish);
    }
  }

  private void decide(@Nullable Failures failed, boolean wasStopped) {
    synchronized (settled) {
      if (outcome != null) {
        return;
      }
      Outcome asked = requested.get();
      Outcome own = failed == null ? SUCCESS : new Outcome(asCause(failed.thrown), false);
      // A real failure that the future does not show stays for the stream.
      failures = asked == null || wasStopped ? failed : null;
      if (asked != null && asked.isOwnWish) {
        tell();
      }
      Outcome decided = asked != null ? asked : own;
      outcome = decided;
      if (decided.thrown != null && (hasDependent || getNumberOfDependents() > 0)) {
        tell();
      }
      unsettled.decrementAndGet();
    }
  }

  private static Throwable asCause(Throwable failure) {
    if (failure instanceof UncheckedIOException io && io.getSuppressed().length == 0) {
      return Objects.requireNonNullElse(io.getCause(), failure);
    }
    // A future would take these for its own state.
    return failure instanceof CompletionException || failure instanceof CancellationException
        ? new IllegalStateException(failure)
        : failure;
  }

  private void publish() {
    Throwable thrown = Objects.requireNonNull(outcome).thrown;
    if (thrown != null && (hasDependent || getNumberOfDependents() > 0)) {
      tell();
    }
    while (!isDone()) {
      try {
        boolean unused =
            thrown == null ? super.complete(null) : super.completeExceptionally(thrown);
      } catch (OutOfMemoryError e) {
        Daemons.pauseBeforeRetry();
      }
    }
  }

  private void tell() {
    wasTold = true;
    Failures failed = failures;
    if (failed != null) {
      failed.tell();
    }
  }

  /** For a caller who is about to get the outcome. */
  private void hand() {
    Outcome known = outcome;
    if (known != null) {
      if (known.thrown != null) {
        tell();
      }
      publish();
    }
  }

  /** Never blocks. Returns whether the future is done with this outcome now. */
  @SuppressWarnings("ReferenceEquality")
  private boolean request(@Nullable Throwable thrown, boolean isOwnWish) {
    Outcome asked = new Outcome(thrown, isOwnWish);
    QueuedTask owner = task;
    if (outcome == null && requested.compareAndSet(null, asked)) {
      if (owner != null) {
        owner.stopUnlessStarted();
      } else {
        // It only watches work, which goes on.
        settle(null, false, true);
      }
    }
    if (outcome != null) {
      publish();
    }
    return outcome == asked;
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    return request(new CancellationException(), true) || isCancelled();
  }

  @Override
  public boolean complete(@Nullable Void value) {
    return request(null, true);
  }

  @Override
  public boolean completeExceptionally(Throwable thrown) {
    return request(Objects.requireNonNull(thrown), true);
  }

  @Override
  public void obtrudeValue(@Nullable Void value) {
    complete(null);
  }

  @Override
  public void obtrudeException(Throwable thrown) {
    completeExceptionally(thrown);
  }

  @Override
  public CompletableFuture<Void> completeAsync(
      Supplier<? extends Void> supplier, Executor executor) {
    return requestAfter(CompletableFuture.supplyAsync(supplier::get, executor));
  }

  @Override
  public CompletableFuture<Void> orTimeout(long timeout, TimeUnit unit) {
    return requestAfter(new CompletableFuture<Void>().orTimeout(timeout, unit));
  }

  @Override
  public CompletableFuture<Void> completeOnTimeout(
      @Nullable Void value, long timeout, TimeUnit unit) {
    return requestAfter(new CompletableFuture<Void>().completeOnTimeout(null, timeout, unit));
  }

  @SuppressWarnings("FutureReturnValueIgnored")
  private CompletableFuture<Void> requestAfter(CompletableFuture<Void> trigger) {
    trigger.whenComplete(
        (nothing, thrown) -> {
          if (!settled.isDone()) {
            request(thrown, false);
          }
        });
    // This takes a timer off its queue.
    settled.thenRun(() -> trigger.complete(null));
    return this;
  }

  @Override
  public <U> CompletableFuture<U> newIncompleteFuture() {
    hasDependent = true;
    Outcome known = outcome;
    if (known != null && known.thrown != null) {
      tell();
    }
    return super.newIncompleteFuture();
  }

  @Override
  public CompletionStage<Void> minimalCompletionStage() {
    return copy().minimalCompletionStage();
  }

  @Override
  void refuseInAction() {
    if (outcome == null) {
      ActionScope.refuseWaiting();
    }
  }

  private void spinUntilSettled() {
    long most = Math.min(SPIN_NANOS, Waiter.spinNanos());
    for (long start = System.nanoTime(); !settled.isDone() && System.nanoTime() - start < most; ) {
      Thread.onSpinWait();
    }
  }

  /** Whether it is unfinished, or has failed and no caller has seen that. */
  @SuppressWarnings("ReferenceEquality")
  public boolean mayFailUnseen() {
    Outcome known = outcome;
    Failures failed = failures;
    // A stop is not logged, so only this future can tell of it.
    return known == null
        || (known != SUCCESS
            && !wasTold
            && (isStopRequested() || failed == null || failed.isUnseen()));
  }

  /** Whether the work ran to its end unasked to stop. It tells no failure. */
  @SuppressWarnings("ReferenceEquality")
  public boolean awaitSuccess() {
    settled.join();
    return outcome == SUCCESS;
  }

  /** For a caller that has a failure to throw already. */
  public void awaitQuietly() {
    settled.join();
    tell();
  }

  @Override
  public Void join() {
    refuseInAction();
    nearlySettled.join();
    spinUntilSettled();
    settled.join();
    hand();
    return super.join();
  }

  @Override
  public Void get() throws InterruptedException, ExecutionException {
    refuseInAction();
    nearlySettled.get();
    spinUntilSettled();
    settled.get();
    hand();
    return super.get();
  }

  @Override
  public Void get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    if (timeout > 0) {
      refuseInAction();
    }
    settled.get(timeout, unit);
    hand();
    return super.get();
  }

  @Override
  public Void getNow(@Nullable Void valueIfAbsent) {
    hand();
    return super.getNow(null);
  }
}
