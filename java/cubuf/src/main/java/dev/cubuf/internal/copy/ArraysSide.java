package dev.cubuf.internal.copy;

import dev.cubuf.ElementType;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** Many primitive arrays, read as one run of elements. */
public class ArraysSide implements HostSide {
  final ArraySequence sequence;
  private final ElementType type;

  ArraysSide(ArraySequence sequence, ElementType type) {
    this.sequence = sequence;
    this.type = type;
  }

  public static HostSide of(ArraySequence sequence, boolean isUnsigned, Direction direction) {
    ElementType type = typeOf(sequence, isUnsigned, direction);
    if (sequence.count == 1) {
      // A lone array has faster ways.
      return new ElementSide(sequence.element, sequence.arrays[0], 0, sequence.lengthOf(0)) {
        @Override
        public ElementType elementType() {
          return type;
        }
      };
    }
    if (direction == Direction.DOWNLOAD) {
      sequence.requireDistinct();
    }
    return new ArraysSide(sequence, type);
  }

  private static ElementType typeOf(
      ArraySequence sequence, boolean isUnsigned, Direction direction) {
    if (sequence.count == 0) {
      // An empty list has no type, so it gets one that suits every conversion.
      return direction == Direction.UPLOAD ? ElementType.INT8 : ElementType.FLOAT64;
    } else if (isUnsigned) {
      return sequence.element == Element.BYTE ? ElementType.UINT8 : ElementType.UINT16;
    }
    return sequence.element.type;
  }

  @Override
  public long byteSize() {
    return sequence.byteSize();
  }

  @Override
  public ElementType elementType() {
    return type;
  }

  @Override
  public int elementBytes() {
    return sequence.element.bytes;
  }

  @Override
  public boolean isOnHeap() {
    return true;
  }

  @Override
  public String label() {
    return "list of arrays";
  }

  @Override
  public void visitArrays(ArrayVisitor visitor) {
    for (int i = 0; i < sequence.count; i++) {
      visitor.visit(sequence.arrays[i], 0, (long) sequence.lengthOf(i) * sequence.element.bytes);
    }
  }

  @Override
  public void move(Piece piece, Direction direction) {
    Buffer staged = sequence.element.view(piece.buffer());
    long position = piece.at() / sequence.element.bytes;
    int index = sequence.indexAt(position);
    int from = (int) (position - sequence.starts[index]);
    for (int done = 0; done < staged.capacity(); index++, from = 0) {
      int count = Math.min(sequence.lengthOf(index) - from, staged.capacity() - done);
      if (direction == Direction.UPLOAD) {
        put(staged, done, sequence.arrays[index], from, count);
      } else {
        get(staged, done, sequence.arrays[index], from, count);
      }
      done += count;
    }
  }

  /** Unlike {@link Element#move}, this needs no buffer around each array. */
  private static void put(Buffer staged, int at, Object array, int from, int count) {
    if (array instanceof float[] floats) {
      ((FloatBuffer) staged).put(at, floats, from, count);
    } else if (array instanceof double[] doubles) {
      ((DoubleBuffer) staged).put(at, doubles, from, count);
    } else if (array instanceof byte[] bytes) {
      ((ByteBuffer) staged).put(at, bytes, from, count);
    } else if (array instanceof int[] ints) {
      ((IntBuffer) staged).put(at, ints, from, count);
    } else if (array instanceof long[] longs) {
      ((LongBuffer) staged).put(at, longs, from, count);
    } else if (array instanceof short[] shorts) {
      ((ShortBuffer) staged).put(at, shorts, from, count);
    } else {
      ((CharBuffer) staged).put(at, (char[]) array, from, count);
    }
  }

  private static void get(Buffer staged, int at, Object array, int from, int count) {
    if (array instanceof float[] floats) {
      ((FloatBuffer) staged).get(at, floats, from, count);
    } else if (array instanceof double[] doubles) {
      ((DoubleBuffer) staged).get(at, doubles, from, count);
    } else if (array instanceof byte[] bytes) {
      ((ByteBuffer) staged).get(at, bytes, from, count);
    } else if (array instanceof int[] ints) {
      ((IntBuffer) staged).get(at, ints, from, count);
    } else if (array instanceof long[] longs) {
      ((LongBuffer) staged).get(at, longs, from, count);
    } else if (array instanceof short[] shorts) {
      ((ShortBuffer) staged).get(at, shorts, from, count);
    } else {
      ((CharBuffer) staged).get(at, (char[]) array, from, count);
    }
  }
}
