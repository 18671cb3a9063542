package dev.cubuf;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Objects;

/** A run of elements in an NIO buffer, which may wrap an array. */
abstract class ElementData implements HostData {
  /** The hint is measured only there. */
  static final boolean PREFETCH_HELPS =
      List.of("amd64", "x86_64").contains(System.getProperty("os.arch"));

  /** Other JVMs lay out their JNI references differently. */
  private static final boolean IS_HOTSPOT =
      System.getProperty("java.vm.name", "")
          .matches("(OpenJDK|Java HotSpot\\(TM\\)) 64-Bit Server VM");

  final Element element;
  final Buffer elements;
  final int first;
  final int count;

  ElementData(Element element, Buffer elements, int first, int count) {
    Objects.checkFromIndexSize(first, count, elements.limit());
    this.element = element;
    this.elements = elements;
    this.first = first;
    this.count = count;
  }

  @Override
  public long byteSize() {
    return (long) count * element.bytes;
  }

  @Override
  public int elementBytes() {
    return element.bytes;
  }

  @Override
  public void readInto(ByteBuffer piece, long at) {
    Buffer view = element.view(piece);
    element.move(elements, indexOf(at), view, 0, view.capacity());
  }

  @Override
  public void writeFrom(ByteBuffer piece, long at) {
    Buffer view = element.view(piece);
    element.move(view, 0, elements, indexOf(at), view.capacity());
  }

  @Override
  public boolean streamsInOneStep() {
    return copiesNatively();
  }

  @Override
  public void streamInto(ByteBuffer piece, long at) {
    if (streamsInOneStep()) {
      ArrayCalls.stream(part(at, piece), piece, piece.capacity());
    } else {
      HostData.super.streamInto(piece, at);
    }
  }

  @Override
  public void streamFrom(ByteBuffer piece, long at) {
    ArrayCalls.stream(piece, part(at, piece), piece.capacity());
  }

  /** Only an array: native code would crash on a mapping whose file has been truncated. */
  @Override
  public final boolean copiesNatively() {
    return Segments.AVAILABLE && elements.hasArray();
  }

  @Override
  public void copyNativelyFrom(ByteBuffer piece, long at) {
    ArrayCalls.copy(piece, part(at, piece), piece.capacity());
  }

  @Override
  public boolean isInMemory() {
    return elements.hasArray();
  }

  @Override
  public boolean canPrefetch() {
    return PREFETCH_HELPS && elements.hasArray() && (Segments.AVAILABLE || IS_HOTSPOT);
  }

  @Override
  public void prefetchToRead(ByteBuffer piece, long at) {
    if (Segments.AVAILABLE) {
      ArrayCalls.prefetch(part(at, piece), piece, piece.capacity());
    } else {
      Native.prefetchBoth(whereabouts(at), piece);
    }
  }

  @Override
  public void prefetchToWrite(long at, int bytes) {
    // Later versions write to an array without reading it.
    if (!Segments.AVAILABLE) {
      Native.prefetchTarget(whereabouts(at), bytes);
    }
  }

  /** Leaving out the array's header misses one line at most. */
  private long whereabouts(long at) {
    long index = (long) elements.arrayOffset() + indexOf(at);
    return Native.whereabouts(elements.array()) + index * element.bytes;
  }

  private Buffer part(long at, ByteBuffer piece) {
    return elements.slice(indexOf(at), piece.capacity() / element.bytes);
  }

  private int indexOf(long at) {
    return first + (int) (at / element.bytes);
  }
}
