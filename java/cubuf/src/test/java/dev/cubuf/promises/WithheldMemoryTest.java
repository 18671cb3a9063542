package dev.cubuf.promises;

import static dev.cubuf.testing.Checks.KIB;
import static dev.cubuf.testing.Checks.MIB;
import static dev.cubuf.testing.Checks.REVOKES;
import static dev.cubuf.testing.Checks.assertFilled;
import static dev.cubuf.testing.Checks.eventually;
import static dev.cubuf.testing.Checks.filled;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.Device;
import dev.cubuf.ManagedBuffer;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.internal.jni.Native;
import dev.cubuf.internal.memory.Ledger;
import dev.cubuf.testing.Backend;
import dev.cubuf.testing.Isolated;
import dev.cubuf.testing.OnEachDevice;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Closed memory that had views is withheld, and comes back with no needless collection. */
@Tag("jdk")
class WithheldMemoryTest {
  @SuppressWarnings("UnusedVariable")
  private static volatile byte[] garbage;

  private static ByteBuffer staleView(Device device, long size) {
    try (PinnedBuffer buffer = device.allocatePinned(size)) {
      return buffer.asByteBuffer();
    }
  }

  private static long closeAfterView(Device device, long size) {
    return Native.addressOf(staleView(device, size));
  }

  @OnEachDevice
  void nativeCodeThatKeptAViewWritesIntoNoOtherBuffer(Device device) {
    ByteBuffer view = staleView(device, MIB);
    long address = Native.addressOf(view);
    try (PinnedBuffer next = device.allocatePinned(MIB)) {
      next.fill((byte) 2);
      Native.window(address, MIB).put(filled(MIB, 1));
      assertFilled(2, next);
    } finally {
      Reference.reachabilityFence(view);
    }
  }

  @Test
  void revokedMemoryIsReusedOldestFirstPast256MiB() {
    assumeTrue(REVOKES, "Views are revoked from Java 25");
    try (Device device = Device.builder().host().pinnedLimit(1024 * MIB).open()) {
      long oldest = closeAfterView(device, 64 * MIB);
      for (int i = 0; i < 4; i++) {
        assertNotEquals(oldest, closeAfterView(device, 64 * MIB));
      }
      assertEquals(256 * MIB, device.stats().bytesWithheld());
      assertEquals(oldest, closeAfterView(device, 64 * MIB));
      closeAfterView(device, 257 * MIB);
      assertEquals(
          256 * MIB, device.stats().bytesWithheld(), "One too large to wait frees no other");
      device.trim();
      assertEquals(0, device.stats().bytesReserved());
      assertEquals(0, device.stats().forcedCollections());
    }
  }

  @OnEachDevice
  void atALimitRevokedMemoryIsReusedOldestFirstWithoutWaiting(Backend backend) {
    assumeTrue(REVOKES, "Views are revoked from Java 25");
    try (Device device = backend.builder().pinnedLimit(4 * MIB).open()) {
      long oldest = closeAfterView(device, MIB);
      PinnedBuffer neighbour = device.allocatePinned(MIB);
      closeAfterView(device, MIB);
      closeAfterView(device, MIB);
      assertThrows(
          CudaOutOfMemoryException.class, () -> device.allocatePinned(4 * MIB, Duration.ZERO));
      assertEquals(3 * MIB, device.stats().bytesWithheld(), "Reuse could not have helped");
      try (PinnedBuffer next = device.allocatePinned(MIB, Duration.ZERO)) {
        assertEquals(oldest, next.hostAddress());
        assertEquals(2 * MIB, device.stats().bytesWithheld());
      }
      neighbour.close();
      device.allocatePinned(4 * MIB, Duration.ZERO).close();
      assertEquals(0, device.stats().forcedCollections());
    }
  }

  @Test
  void revokedMemoryOfAnotherKindMakesWayWhenTheDriverRefuses() {
    assumeTrue(REVOKES, "Views are revoked from Java 25");
    try (Device device = Device.host()) {
      try (ManagedBuffer managed = device.allocateManaged(MIB)) {
        managed.asByteBuffer();
      }
      int outOfMemory = 2;
      device.hostControls().failCalls(0, 2, outOfMemory);
      device.allocate(40 * MIB, Duration.ZERO).close();
      assertEquals(0, device.stats().bytesWithheld());
      assertEquals(0, device.stats().forcedCollections());
    }
  }

  @Test
  void aLedgerIsActiveUntilItsLastWithheldBufferIsFreed() {
    Isolated.run(
        () -> {
          List<ByteBuffer> views = new ArrayList<>();
          Device device = Device.host();
          views.add(staleView(device, MIB));
          assertTrue(Ledger.anyActive());
          device.close();
          assertEquals(REVOKES ? 0 : MIB, device.stats().bytesWithheld());
          assertEquals(!REVOKES, Ledger.anyActive());
          assertEquals(MIB, views.remove(0).capacity());
          System.gc();
          eventually("the ledger retires", () -> !Ledger.anyActive());
        });
  }

  @ParameterizedTest
  @ValueSource(strings = {"G1", "Parallel", "Serial"})
  void youngCollectionsBringBackMemoryWhoseViewsAreGone(String collector) {
    assumeFalse(REVOKES, "Revoked views need no collection");
    Isolated.run(
        () -> {
          try (Device device = Device.builder().host().pinnedLimit(8 * MIB).open()) {
            for (int round = 0; round < 10; round++) {
              // Start-up's survivors may push the first objects straight into the old generation.
              makeGarbageUntilCollected();
              for (int i = 0; i < 8; i++) {
                closeAfterView(device, MIB);
              }
              makeGarbageUntilCollected();
            }
            assertEquals(0, device.stats().forcedCollections());
          }
        },
        "-XX:+Use" + collector + "GC",
        "-Xms256m",
        "-Xmn64m");
  }

  private static void makeGarbageUntilCollected() {
    WeakReference<Object> witness = new WeakReference<>(new Object());
    while (!witness.refersTo(null)) {
      garbage = new byte[KIB];
    }
  }

  @OnEachDevice
  void aZeroTimeoutNeverCollects(Backend backend) {
    try (Device device = backend.builder().pinnedLimit(2 * MIB).collectAfterWithheld(1).open();
        PinnedBuffer open = device.allocatePinned(MIB)) {
      ByteBuffer view = staleView(device, MIB);
      device.allocate(KIB, Duration.ZERO).close();
      assertThrows(
          CudaOutOfMemoryException.class, () -> device.allocatePinned(2 * MIB, Duration.ZERO));
      if (!REVOKES) {
        assertThrows(
            CudaOutOfMemoryException.class, () -> device.allocatePinned(MIB, Duration.ZERO));
      }
      assertEquals(0, device.stats().forcedCollections());
      assertEquals(MIB, view.capacity());
    }
  }

  @OnEachDevice
  void aRetryLoopAgainstOpenBuffersSeldomCollects(Backend backend) {
    try (Device device = backend.builder().pinnedLimit(MIB).open();
        PinnedBuffer all = device.allocatePinned(MIB)) {
      for (int i = 0; i < 200; i++) {
        assertThrows(CudaOutOfMemoryException.class, () -> device.allocatePinned(MIB));
      }
      long collections = device.stats().forcedCollections();
      assertTrue(collections >= 1 && collections <= 50, collections + " collections");
    }
  }

  @OnEachDevice
  void droppingAViewAfterARefusalLetsTheNextAllocationSucceed(Backend backend) {
    assumeFalse(REVOKES, "Revoked views need no collection");
    try (Device device = backend.builder().pinnedLimit(MIB).open()) {
      List<ByteBuffer> views = new ArrayList<>(List.of(staleView(device, MIB)));
      assertThrows(CudaOutOfMemoryException.class, () -> device.allocatePinned(MIB));
      assertEquals(1, device.stats().forcedCollections());
      assertEquals(MIB, views.remove(0).capacity());
      device.allocatePinned(MIB).close();
    }
  }

  @OnEachDevice
  void threadsThatDropTheirViewsShareASmallLimit(Backend backend) {
    try (Device device = backend.builder().pinnedLimit(16 * MIB).open()) {
      Background.inParallel(
          4,
          thread -> {
            for (int i = 0; i < 40; i++) {
              closeAfterView(device, MIB);
            }
          });
    }
  }
}
