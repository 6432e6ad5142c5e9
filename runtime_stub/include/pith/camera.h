/* Turns a camera's frame into a model's input: crops, resizes, rotates and converts colours in one
 * pass. A program that calls neither function does not contain them. */
#ifndef PITH_CAMERA_H
#define PITH_CAMERA_H

#include "pith.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming) */

typedef int32_t pith_frame_format;
enum {
  /* One plane. Alpha is not read, so a pixel stride of 3 gives packed RGB or BGR. */
  PITH_FRAME_RGBA = 0,
  PITH_FRAME_BGRA = 1,
  /* The planes Y, U and V. The last two have a sample for each 2 by 2 pixels, at their centre, and
   * may be interleaved, as in NV12 and NV21. This is BT.601 with all 256 levels, as in JPEG. */
  PITH_FRAME_YUV420 = 2,
  /* Y goes from 16 to 235. */
  PITH_FRAME_YUV420_VIDEO = 3,
  PITH_FRAME_YUV420_BT709 = 4,
  PITH_FRAME_YUV420_BT709_VIDEO = 5
};

/* All in bytes. The plane may end with its last sample, short of a whole row. */
typedef struct pith_plane {
  const uint8_t* data;
  size_t length;
  size_t row_stride;
  size_t pixel_stride;
} pith_plane;

/* Widths and heights go from 1 to 65536. */
typedef struct pith_frame {
  pith_frame_format format;
  int32_t width;
  int32_t height;
  pith_plane planes[3];
} pith_frame;

/* All zeros stand for the whole. */
typedef struct pith_rectangle {
  int32_t left;
  int32_t top;
  int32_t width;
  int32_t height;
} pith_rectangle;

typedef int32_t pith_channels;
enum {
  PITH_CHANNELS_RGB = 0,
  PITH_CHANNELS_BGR = 1,
  /* One channel: 0.299 R + 0.587 G + 0.114 B. */
  PITH_CHANNELS_GRAY = 2
};

/* Used as pith_load_options is. The steps apply in the order of the fields. */
typedef struct pith_frame_options {
  size_t size;
  /* The part of the frame to take. */
  pith_rectangle crop;
  /* Degrees clockwise, a multiple of 90. */
  int32_t rotation;
  /* Swaps left and right. */
  bool mirror;
  /* Resizing is bilinear, as OpenCV's is. With this, shrinking weighs all pixels, as Pillow's does.
   */
  bool antialias;
  /* The part of the result that the picture is resized to fill, as for a letterbox. */
  pith_rectangle placement;
  /* The level of each channel in the rest. */
  uint8_t padding;
  pith_channels channels;
  /* Makes floats [height, width, channels] too. */
  bool interleaved;
} pith_frame_options;

/* Writes [height, width, channels], which is what an input converted with --image takes. */
PITH_API pith_status pith_frame_to_pixels(const pith_frame* frame,
                                          const pith_frame_options* options, int32_t width,
                                          int32_t height, uint8_t* pixels);

/* Writes [channels, height, width]. Each value is (level - mean) * scale, where levels go from 0 to
 * 255, and `mean` and `scale` have a number for each of the result's channels. */
PITH_API pith_status pith_frame_to_floats(const pith_frame* frame,
                                          const pith_frame_options* options, int32_t width,
                                          int32_t height, const float* mean, const float* scale,
                                          float* values);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
