package dev.cubuf.examples.quickstart;

import dev.cubuf.Device;
import dev.cubuf.DeviceBuffer;
import dev.cubuf.DeviceMemory;
import dev.cubuf.HostBuffer;
import dev.cubuf.ManagedBuffer;
import dev.cubuf.MappedBuffer;
import dev.cubuf.PinnedBuffer;
import dev.cubuf.PitchedBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * One way for the bytes of a Java array to reach a kernel. Its buffers last until the device
 * closes.
 *
 * @param fill writes them into host memory, if the route has any
 * @param upload moves them across the bus, unless the kernel does that itself
 * @param target what the kernel reads
 */
record Route(String name, Optional<Step> fill, Optional<Step> upload, DeviceMemory target) {
  /** Odd, so that every row is padded. */
  private static final int ROW_BYTES = 4001;

  interface Step {
    void run(byte[] chunk, int length);
  }

  /** Returns every route that the device supports, for chunks of up to this size. */
  static List<Route> all(Device device, int chunkBytes) {
    List<Route> routes = new ArrayList<>();
    routes.add(array(device, chunkBytes));
    routes.add(pinned(device, chunkBytes));
    if (device.info().supportsMappedMemory()) {
      routes.add(mapped(device, chunkBytes));
    }
    if (device.info().supportsManagedMemory()) {
      routes.add(managed(device, chunkBytes));
    }
    routes.add(pitched(device, chunkBytes));
    return routes;
  }

  private static Route array(Device device, int chunkBytes) {
    DeviceBuffer target = device.allocate(chunkBytes);
    Step upload = (chunk, length) -> target.slice(0, length).copyFrom(chunk, 0, length);
    return new Route("Java array", Optional.empty(), Optional.of(upload), target);
  }

  private static Route pinned(Device device, int chunkBytes) {
    PinnedBuffer pinned = device.allocatePinned(chunkBytes);
    DeviceBuffer target = device.allocate(chunkBytes);
    Step upload =
        (chunk, length) -> device.stream().copy(pinned.slice(0, length), target.slice(0, length));
    return new Route("pinned", throughView(pinned), Optional.of(upload), target);
  }

  private static Route mapped(Device device, int chunkBytes) {
    MappedBuffer mapped = device.allocateMapped(chunkBytes);
    return new Route("mapped", throughView(mapped), Optional.empty(), mapped);
  }

  private static Route managed(Device device, int chunkBytes) {
    ManagedBuffer managed = device.allocateManaged(chunkBytes);
    Step prefetch = (chunk, length) -> managed.slice(0, length).prefetchToDevice(device.stream());
    // On the host device a prefetch has nothing to move, and so no rate.
    boolean moves = device.info().supportsConcurrentManagedAccess() && !device.info().isHost();
    Optional<Step> upload = moves ? Optional.of(prefetch) : Optional.empty();
    return new Route("managed", throughView(managed), upload, managed);
  }

  private static Route pitched(Device device, int chunkBytes) {
    PitchedBuffer target = device.allocatePitched(ROW_BYTES, chunkBytes / ROW_BYTES + 1);
    Step upload =
        (chunk, length) -> {
          int fullRows = length / ROW_BYTES;
          int rest = length % ROW_BYTES;
          target.region(0, 0, ROW_BYTES, fullRows).copyFrom(chunk, 0, length - rest);
          target.row(fullRows).slice(0, rest).copyFrom(chunk, length - rest, rest);
        };
    return new Route("pitched", Optional.empty(), Optional.of(upload), target);
  }

  private static Optional<Step> throughView(HostBuffer buffer) {
    return Optional.of((chunk, length) -> buffer.asByteBuffer().put(chunk, 0, length));
  }
}
