package dev.cubuf.examples.batcher;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Serves requests from any thread. Each batch is whatever has arrived during the one before, so no
 * request waits for a batch to fill.
 */
final class Batcher implements AutoCloseable {
  private static final int MOST_WAITING = 4096;

  @SuppressWarnings("ArrayRecordComponent") // Requests are never compared.
  private record Request(float[] features, long deadline, CompletableFuture<float[]> reply) {}

  private final Batch batch;
  private final BlockingQueue<Request> waiting = new ArrayBlockingQueue<>(MOST_WAITING);
  private final CompletableFuture<Void> served;
  private volatile boolean isClosed;
  private int batches;

  Batcher(Batch batch) {
    this.batch = batch;
    this.served =
        CompletableFuture.runAsync(this::serve, work -> new Thread(work).start())
            .whenComplete((done, failure) -> failWaiting(failure));
  }

  /**
   * The reply fails with a {@link TimeoutException} once the time is up. The serving thread
   * completes it, so a dependent stage that blocks, or closes this, must be an {@code Async} one.
   */
  synchronized CompletableFuture<float[]> submit(float[] features, Duration timeout) {
    if (features.length != Model.FEATURES) {
      throw new IllegalArgumentException(features.length + " features, not " + Model.FEATURES);
    }
    long nanos = timeout.toNanos();
    Request request =
        new Request(features.clone(), System.nanoTime() + nanos, new CompletableFuture<>());
    if (isClosed || !waiting.offer(request)) {
      throw new RejectedExecutionException(isClosed ? "Closed" : "Too many requests are waiting");
    }
    return request.reply.orTimeout(nanos, TimeUnit.NANOSECONDS);
  }

  private void serve() {
    while (!isClosed || !waiting.isEmpty()) {
      List<Request> requests = nextRequests();
      if (requests.isEmpty()) {
        continue;
      }
      batches++;
      try {
        float[][] scores = batch.score(requests.stream().map(Request::features).toList());
        for (int i = 0; i < scores.length; i++) {
          requests.get(i).reply.complete(scores[i]);
        }
      } catch (RuntimeException | Error e) {
        requests.forEach(request -> request.reply.completeExceptionally(e));
      }
    }
  }

  private List<Request> nextRequests() {
    List<Request> requests = new ArrayList<>();
    try {
      Request first = waiting.poll(10, TimeUnit.MILLISECONDS);
      if (first != null) {
        requests.add(first);
        waiting.drainTo(requests, batch.capacity - 1);
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException("Only close() stops the batcher", e);
    }
    long now = System.nanoTime();
    requests.removeIf(request -> now - request.deadline >= 0);
    return requests;
  }

  /** Only a failure leaves requests behind, and none may then wait for a thread that is gone. */
  private void failWaiting(Throwable failure) {
    refuseMore();
    waiting.forEach(request -> request.reply.completeExceptionally(failure));
  }

  private synchronized void refuseMore() {
    isClosed = true;
  }

  /** Valid once it is closed. */
  int batches() {
    return batches;
  }

  /** Serves what is waiting, and stops. */
  @Override
  public void close() {
    refuseMore();
    served.join();
  }
}
