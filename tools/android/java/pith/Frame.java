package pith;

import java.nio.ByteBuffer;

/** A camera's frame in direct buffers, as android.media.Image has them. See pith/camera.h. */
public final class Frame {
  private final ByteBuffer[] planes;
  private final int[] layout;

  private Frame(ByteBuffer[] planes, int... layout) {
    this.planes = planes;
    this.layout = layout;
  }

  public static Frame rgba(int width, int height, ByteBuffer pixels, int rowStride) {
    return new Frame(new ByteBuffer[] {pixels.slice()}, 0, width, height, rowStride, 4);
  }

  /** Takes YUV_420_888, whose U and V planes share their strides. */
  public static Frame yuv420(int width, int height, ByteBuffer y, int yRowStride, ByteBuffer u, ByteBuffer v,
      int uvRowStride, int uvPixelStride) {
    return new Frame(new ByteBuffer[] {y.slice(), u.slice(), v.slice()}, 2, width, height, yRowStride, 1,
        uvRowStride, uvPixelStride, uvRowStride, uvPixelStride);
  }

  /**
   * Fills a U8 tensor [1, height, width, 3] with RGB, for an input converted with --image NAME=rgb.
   * `crop` is left, top, width and height, or null; `rotation` is degrees clockwise.
   */
  public void toPixels(int[] crop, int rotation, Tensor pixels) {
    long[] shape = pixels.shape;
    if (pixels.type != Tensor.U8 || shape.length != 4 || shape[0] != 1 || shape[3] != 3 || (crop != null && crop.length != 4)) {
      throw new IllegalArgumentException("the pixels must be U8 [1, height, width, 3], and a crop 4 numbers");
    }
    int width = Math.toIntExact(shape[2]);
    int height = Math.toIntExact(shape[1]);
    Native.check(Native.frameToPixels(planes, layout, crop != null ? crop : new int[4], rotation, width, height, pixels.data));
  }
}
