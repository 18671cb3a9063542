package dev.cubuf;

import dev.cubuf.internal.copy.Direction;
import dev.cubuf.internal.copy.Element;
import dev.cubuf.internal.copy.ElementSide;
import dev.cubuf.internal.copy.FileSide;
import dev.cubuf.internal.copy.IoSide;
import dev.cubuf.internal.copy.NioSide;
import dev.cubuf.internal.copy.Router;
import dev.cubuf.internal.copy.RowsSide;
import dev.cubuf.internal.copy.StreamSide;
import dev.cubuf.internal.copy.WholeFileSide;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.Buffer;
import java.nio.ReadOnlyBufferException;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Path;
import java.util.function.LongConsumer;

/**
 * Bytes that can be copied to and from: a {@link CudaBuffer}, a {@link PitchedBuffer}, a {@link
 * TransposedBuffer} or a {@link Selection}.
 *
 * <p>Every copy and fill here blocks until the bytes have arrived, and takes its place in program
 * order among the work queued on the same bytes. Both sides of a copy have the same size. Against a
 * pitched buffer, an array, file or linear buffer holds the rows with no padding between them. A
 * refused call changes nothing.
 *
 * <table>
 *   <caption>What these methods throw</caption>
 *   <tr><td>{@link IndexOutOfBoundsException}<td>a range lies outside its array
 *   <tr><td>{@link IllegalArgumentException}<td>sizes or shapes differ, rows are ragged, the source
 *       overlaps the target, the target is read-only, or an NIO buffer is partly registered
 *   <tr><td>{@link IllegalStateException}<td>a buffer is closed, or the caller is an enqueued action
 *   <tr><td>{@link CudaInterruptedException}<td>the thread was interrupted while it waited
 *   <tr><td>{@link CudaException}<td>the driver reported an error
 * </table>
 */
public sealed interface CudaMemory extends MemoryUse
    permits CudaBuffer, DeviceMemory, Selection, TransposedBuffer, TypedMemory {
  /** Returns the number of bytes that a copy moves, which leaves out any padding. */
  default long byteSize() {
    return Facades.region(this).byteSize();
  }

  /** Marks this memory as only read by a kernel or by foreign work, so that readers can overlap. */
  default ReadOnly readOnly() {
    return new ReadOnly(this);
  }

  /**
   * Returns this memory as elements of a type. Copies and fills through it convert by value, and
   * their two sides match in elements. The other side must have a type too: an array, a typed NIO
   * buffer, or another {@code storedAs}. {@link #byteSize} stays the stored size.
   *
   * <p>Floats round to the nearest value, with ties to even, and overflow to infinity. Floats do
   * not become integers. An integer that does not fit fails the copy with {@link
   * ArithmeticException}; between two buffers, a type that might not fit is refused.
   *
   * @throws IllegalArgumentException if a row or piece is not a whole number of elements
   */
  default CudaMemory storedAs(ElementType type) {
    return new TypedMemory(Facades.region(this).storedAs(type));
  }

  /** Sets every byte. */
  default void fill(byte value) {
    Router.fill(Facades.region(this), value, Element.BYTE);
  }

  /** Sets every {@code short}. Each row must hold a whole number of them. */
  default void fillShorts(short value) {
    Router.fill(Facades.region(this), value, Element.SHORT);
  }

  /** Sets every {@code char}. Each row must hold a whole number of them. */
  default void fillChars(char value) {
    Router.fill(Facades.region(this), value, Element.CHAR);
  }

  /** Sets every {@code int}. Each row must hold a whole number of them. */
  default void fillInts(int value) {
    Router.fill(Facades.region(this), value, Element.INT);
  }

  /** Sets every {@code long}. Each row must hold a whole number of them. */
  default void fillLongs(long value) {
    Router.fill(Facades.region(this), value, Element.LONG);
  }

  /** Sets every {@code float}. Each row must hold a whole number of them. */
  default void fillFloats(float value) {
    Router.fill(Facades.region(this), Float.floatToRawIntBits(value), Element.FLOAT);
  }

  /** Sets every {@code double}. Each row must hold a whole number of them. */
  default void fillDoubles(double value) {
    Router.fill(Facades.region(this), Double.doubleToRawLongBits(value), Element.DOUBLE);
  }

  /**
   * Copies this memory into a new array. Through {@link #storedAs}, it converts.
   *
   * @throws IllegalArgumentException if it is not a whole number of elements, or more than an array
   *     holds
   */
  default byte[] toByteArray() {
    byte[] values = new byte[Facades.region(this).arrayLength(Byte.BYTES)];
    copyTo(values);
    return values;
  }

  /** Like {@link #toByteArray}. */
  default short[] toShortArray() {
    short[] values = new short[Facades.region(this).arrayLength(Short.BYTES)];
    copyTo(values);
    return values;
  }

  /** Like {@link #toByteArray}. */
  default char[] toCharArray() {
    char[] values = new char[Facades.region(this).arrayLength(Character.BYTES)];
    copyTo(values);
    return values;
  }

  /** Like {@link #toByteArray}. */
  default int[] toIntArray() {
    int[] values = new int[Facades.region(this).arrayLength(Integer.BYTES)];
    copyTo(values);
    return values;
  }

  /** Like {@link #toByteArray}. */
  default long[] toLongArray() {
    long[] values = new long[Facades.region(this).arrayLength(Long.BYTES)];
    copyTo(values);
    return values;
  }

  /** Like {@link #toByteArray}. */
  default float[] toFloatArray() {
    float[] values = new float[Facades.region(this).arrayLength(Float.BYTES)];
    copyTo(values);
    return values;
  }

  /** Like {@link #toByteArray}. */
  default double[] toDoubleArray() {
    double[] values = new double[Facades.region(this).arrayLength(Double.BYTES)];
    copyTo(values);
    return values;
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(byte[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(byte[] source, int arrayOffset, int count) {
    Router.upload(new ElementSide(Element.BYTE, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(byte[][] rows) {
    Router.upload(new RowsSide(Element.BYTE, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(byte[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(byte[] target, int arrayOffset, int count) {
    Router.download(
        Facades.region(this), new ElementSide(Element.BYTE, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(byte[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.BYTE, rows));
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(short[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(short[] source, int arrayOffset, int count) {
    Router.upload(new ElementSide(Element.SHORT, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(short[][] rows) {
    Router.upload(new RowsSide(Element.SHORT, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(short[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(short[] target, int arrayOffset, int count) {
    Router.download(
        Facades.region(this), new ElementSide(Element.SHORT, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(short[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.SHORT, rows));
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(char[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(char[] source, int arrayOffset, int count) {
    Router.upload(new ElementSide(Element.CHAR, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(char[][] rows) {
    Router.upload(new RowsSide(Element.CHAR, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(char[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(char[] target, int arrayOffset, int count) {
    Router.download(
        Facades.region(this), new ElementSide(Element.CHAR, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(char[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.CHAR, rows));
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(int[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(int[] source, int arrayOffset, int count) {
    Router.upload(new ElementSide(Element.INT, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(int[][] rows) {
    Router.upload(new RowsSide(Element.INT, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(int[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(int[] target, int arrayOffset, int count) {
    Router.download(Facades.region(this), new ElementSide(Element.INT, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(int[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.INT, rows));
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(long[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(long[] source, int arrayOffset, int count) {
    Router.upload(new ElementSide(Element.LONG, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(long[][] rows) {
    Router.upload(new RowsSide(Element.LONG, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(long[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(long[] target, int arrayOffset, int count) {
    Router.download(
        Facades.region(this), new ElementSide(Element.LONG, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(long[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.LONG, rows));
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(float[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(float[] source, int arrayOffset, int count) {
    Router.upload(new ElementSide(Element.FLOAT, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(float[][] rows) {
    Router.upload(new RowsSide(Element.FLOAT, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(float[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(float[] target, int arrayOffset, int count) {
    Router.download(
        Facades.region(this), new ElementSide(Element.FLOAT, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(float[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.FLOAT, rows));
  }

  /** Copies the whole array into this memory. */
  default void copyFrom(double[] source) {
    copyFrom(source, 0, source.length);
  }

  /** Copies {@code count} elements, from index {@code arrayOffset}, into this memory. */
  default void copyFrom(double[] source, int arrayOffset, int count) {
    Router.upload(
        new ElementSide(Element.DOUBLE, source, arrayOffset, count), Facades.region(this));
  }

  /** Copies rows of equal length into this memory, packed into few transfers. */
  default void copyFrom(double[][] rows) {
    Router.upload(new RowsSide(Element.DOUBLE, rows), Facades.region(this));
  }

  /** Copies this memory into the whole array. */
  default void copyTo(double[] target) {
    copyTo(target, 0, target.length);
  }

  /** Copies this memory into {@code count} elements, from index {@code arrayOffset}. */
  default void copyTo(double[] target, int arrayOffset, int count) {
    Router.download(
        Facades.region(this), new ElementSide(Element.DOUBLE, target, arrayOffset, count));
  }

  /** Copies this memory into rows of equal length. */
  default void copyTo(double[][] rows) {
    Router.download(Facades.region(this), new RowsSide(Element.DOUBLE, rows));
  }

  /**
   * Copies the remaining elements of an NIO buffer into this memory, and advances its position. A
   * ByteBuffer is copied byte for byte, a typed buffer by value, whatever its order.
   */
  default void copyFrom(Buffer source) {
    NioSide data = NioSide.reading(source);
    Router.upload(data, Facades.region(this));
    data.advance();
  }

  /** Copies other CUDA memory, of any device, into this memory. */
  default void copyFrom(CudaMemory source) {
    source.copyTo(this);
  }

  /** Like {@link #copyFrom(Path, long, LongConsumer)}, with no progress reports. */
  default void copyFrom(Path file, long fileOffset) throws IOException {
    copyFrom(file, fileOffset, bytes -> {});
  }

  /**
   * Reads {@link #byteSize} bytes of a file into this memory, in parallel.
   *
   * @param progress told on the calling thread how many bytes have moved; it may not wait for the
   *     device, and what it throws ends the copy part-way
   * @throws EOFException if the file ends before the range does
   * @throws IOException if reading fails, which leaves this memory partly written
   */
  default void copyFrom(Path file, long fileOffset, LongConsumer progress) throws IOException {
    upload(FileSide.reading(file, fileOffset, Facades.region(this), progress));
  }

  /** Copies the arrays, end to end, into this memory. They need not match its rows. */
  default void copyFrom(JavaArrays source) {
    Router.upload(source.side(Direction.UPLOAD), Facades.region(this));
  }

  /**
   * Reads exactly {@link #byteSize} bytes of a stream into this memory, and leaves it open. The
   * calling thread reads, while earlier bytes cross the bus. The stream's methods may not wait for
   * the device.
   *
   * <p>An interrupt ends the copy between two reads. To end a read that is blocked, close the
   * stream.
   *
   * @throws EOFException if the stream ends first, which leaves this memory partly written
   * @throws IOException if reading fails, likewise
   */
  default void copyFrom(InputStream source) throws IOException {
    upload(StreamSide.reading(source, Facades.region(this)));
  }

  /**
   * Like {@link #copyFrom(InputStream)}, from the channel's position. Cast an object that is both.
   * By the JDK's rule, an interrupt during a read closes an interruptible channel.
   *
   * @throws IllegalArgumentException if the channel is in non-blocking mode
   */
  default void copyFrom(ReadableByteChannel source) throws IOException {
    upload(StreamSide.reading(source, Facades.region(this)));
  }

  /**
   * Reads a whole regular file, which must have {@link #byteSize} bytes, into this memory.
   *
   * @throws EOFException if the file is shorter, which changes nothing
   * @throws IOException if it is longer, likewise; or if reading fails, which leaves this memory
   *     partly written
   */
  default void loadFrom(Path wholeFile) throws IOException {
    upload(WholeFileSide.loading(wholeFile, Facades.region(this)));
  }

  /**
   * Copies this memory into the remaining elements of an NIO buffer, and advances its position.
   *
   * @throws ReadOnlyBufferException if the target is read-only
   */
  default void copyTo(Buffer target) {
    NioSide data = NioSide.writing(target);
    Router.download(Facades.region(this), data);
    data.advance();
  }

  /** Copies this memory into other CUDA memory, of any device. */
  default void copyTo(CudaMemory target) {
    Router.copy(Facades.region(this), Facades.region(target));
  }

  /** Like {@link #copyTo(Path, long, LongConsumer)}, with no progress reports. */
  default void copyTo(Path file, long fileOffset) throws IOException {
    copyTo(file, fileOffset, bytes -> {});
  }

  /**
   * Writes this memory into a file, which is created or grown as needed. Bytes outside the range
   * stay as they are.
   *
   * @param progress as in {@link #copyFrom(Path, long, LongConsumer)}
   * @throws IOException if writing fails, which leaves the range partly written
   */
  default void copyTo(Path file, long fileOffset, LongConsumer progress) throws IOException {
    download(FileSide.writing(file, fileOffset, Facades.region(this), progress));
  }

  /**
   * Copies this memory into the arrays, end to end.
   *
   * @throws IllegalArgumentException if an array that is not empty comes twice
   */
  default void copyTo(JavaArrays target) {
    Router.download(Facades.region(this), target.side(Direction.DOWNLOAD));
  }

  /**
   * Writes this memory to a stream, which is neither flushed nor closed. The rules of {@link
   * #copyFrom(InputStream)} apply.
   */
  default void copyTo(OutputStream target) throws IOException {
    download(StreamSide.writing(target, Facades.region(this)));
  }

  /** The reverse of {@link #copyFrom(ReadableByteChannel)}. */
  default void copyTo(WritableByteChannel target) throws IOException {
    download(StreamSide.writing(target, Facades.region(this)));
  }

  /**
   * Creates or replaces a file with this memory's bytes, whole or not at all, even if the process
   * is killed. The bytes go to a temporary file in the same folder, which is forced to the disk and
   * then renamed. What a killed process leaves of that is deleted by a later save there.
   *
   * <p>A symbolic link is followed. The file keeps its permissions, access control list and user
   * attributes, and its owner and group where the process may set them, but not its other hard
   * links. Where rights cannot be kept, it gets fewer.
   *
   * @throws IOException if the target is read-only or not a regular file, or if writing fails; the
   *     old file is then as it was
   */
  default void saveTo(Path wholeFile) throws IOException {
    download(WholeFileSide.saving(wholeFile, Facades.region(this)));
  }

  private void upload(IoSide source) throws IOException {
    try {
      Router.upload(source, Facades.region(this));
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }

  private void download(IoSide target) throws IOException {
    try {
      Router.download(Facades.region(this), target);
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }
}
