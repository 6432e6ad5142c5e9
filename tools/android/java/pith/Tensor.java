package pith;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Dense, row-major elements in a direct buffer, which a session reads in place. */
public final class Tensor {
  // Some element types. pith.h has the numbers of all.
  public static final int F32 = 1;
  public static final int U8 = 2;
  public static final int I32 = 6;
  public static final int I64 = 7;
  public static final int BOOL = 9;

  public final int type;
  final long[] shape;
  final ByteBuffer data;

  /** Shares the bytes from the buffer's position to its limit, which are in native order. */
  public Tensor(int type, ByteBuffer data, long... shape) {
    if (!data.isDirect()) throw new IllegalArgumentException("use ByteBuffer.allocateDirect");
    this.type = type;
    this.shape = shape.clone();
    this.data = data.slice();
    double bytes = Native.typeSize(type);
    for (long size : this.shape) bytes *= size;
    if (bytes != this.data.capacity()) {
      throw new IllegalArgumentException("the shape " + Arrays.toString(shape) + " does not take " + this.data.capacity() + " bytes");
    }
  }

  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = new Tensor(F32, allocate(4L * values.length), shape);
    tensor.bytes().asFloatBuffer().put(values);
    return tensor;
  }

  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = new Tensor(I64, allocate(8L * values.length), shape);
    tensor.bytes().asLongBuffer().put(values);
    return tensor;
  }

  public long[] shape() {
    return shape.clone();
  }

  /** A view of the elements. */
  public ByteBuffer bytes() {
    return data.duplicate().order(ByteOrder.nativeOrder());
  }

  public float[] floats() {
    float[] values = new float[data.capacity() / 4];
    bytesOf(F32).asFloatBuffer().get(values);
    return values;
  }

  public long[] longs() {
    long[] values = new long[data.capacity() / 8];
    bytesOf(I64).asLongBuffer().get(values);
    return values;
  }

  private ByteBuffer bytesOf(int wanted) {
    if (type != wanted) throw new IllegalStateException("the elements are of type " + type);
    return bytes();
  }

  static ByteBuffer allocate(long bytes) {
    return ByteBuffer.allocateDirect(Math.toIntExact(bytes));
  }
}
