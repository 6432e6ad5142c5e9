// What the microkernels on 8-bit integers are given. As in operands.h, nothing here may define a
// function.
#pragma once

#include "runtime_stub/simd/operands.h"

namespace pith::runtime {

/// A byte q stands for `scale * (q - zero point)`.
struct Int8Parameters {
  float scale = 1;
  /// It holds the bits of an i8 if `is_signed`.
  uint8_t zero_point = 0;
  bool is_signed = false;
};

struct Bounds {
  float least;
  float greatest;
};

/// Where rounded results go: y = clamp(rounded + zero, low, high).
struct Int8Result {
  int8_t* y;
  int8_t zero;
  int8_t low;
  int8_t high;
};

/// Makes bytes of a product's sums, as operators.def defines it. The lists fill whole panels.
struct Requantization {
  const int32_t* bias;
  const int32_t* multipliers;
  int8_t x_zero;
  Int8Result result;
};

/// Panels of i8 with one block for each channel.
struct Int8Weights {
  const Encoding* encoding;
  const int32_t* panels;
  /// The sum of each channel's stored bytes. They fill whole panels.
  const int32_t* sums;
  int64_t channels;
  int64_t columns;
  /// Whether all are known to be from -64 to 64, which some processors multiply faster.
  bool are_small = false;
};

/// Beyond this, a sum might not fit 32 bits.
inline constexpr int64_t most_int8_columns = INT32_MAX / (255 * 255);
inline constexpr int64_t most_int8_rows = 192;
/// A row of inputs is read up to a multiple of this many bytes.
inline constexpr int64_t int8_row_grain = 8;
/// The step of rows in scratch memory is a multiple of this.
inline constexpr int64_t int8_row_alignment = 64;

struct Int8Row {
  Int8Parameters scale;
  /// The microkernel sets it.
  int32_t sum;
};

/// A block of input rows times some channels of the weights. A row of the result has all channels.
struct Int8Gemm {
  const uint8_t* inputs;
  int64_t input_step;
  int64_t rows;
  bool is_signed;
  Int8Row* row_scales;
  /// It holds `2 * rows + panel_rows` aligned rows.
  uint8_t* scratch;

  Int8Weights weights;
  int64_t first_channel;
  int64_t last_channel;

  /// If this is present the results are bytes, and the weights must have no minimums.
  const Requantization* requantization = nullptr;
  /// Otherwise they are floats, and the first channel must start a panel. The activation is left to
  /// the caller.
  Epilogue<float> epilogue = {};
};

/// The inputs of a blockwise product have a scale for each span of columns. A span is a multiple of
/// this, and lies within one block of the weights.
inline constexpr int64_t blockwise_grain = 16;
/// A longer span's sum might not fit 23 bits.
inline constexpr int64_t longest_span = 256;
/// Every target's tile divides these rows, and has at most these panels.
inline constexpr int64_t blockwise_tile_rows = 12;
inline constexpr int64_t most_tile_panels = 4;
/// How many bytes say an input of `gemv_digits`.
inline constexpr int input_digits = 3;

/// What a span of one row of inputs became.
struct InputSpan {
  float scale;
  /// The sum of the values that its integers stand for.
  float total;
  /// The sum of each digit, the most significant first.
  int32_t sums[input_digits];
};

/// Some rows of floats times some channels of integer panels. A row of the result has all channels.
struct BlockwiseProduct {
  const float* x;
  int64_t rows;
  int64_t columns;
  int64_t span;
  int64_t spans;

  const Encoding* encoding;
  const int32_t* panels;
  int64_t panel_words;
  int64_t blocks;
  /// How many spans a block has.
  int64_t block_spans;
  int64_t channels;
  int64_t first_channel;
  int64_t last_channel;
  /// The activation is left to the caller.
  Epilogue<float> epilogue;

  // The rest is scratch memory.

  /// The step of rows of bytes, which is aligned and has room for whole spans.
  int64_t row_step;
  /// It holds `input_digits` rows for each row, and for the GEMM in whole tiles.
  uint8_t* bytes;
  /// It holds `spans` for each row.
  InputSpan* input_spans;
  /// Only the GEMM needs it: for each row of `most_tile_panels` panels, `span / 4 + 3` words a
  /// span.
  int32_t* unpacked;
};

/// Copies `length` bytes of each of some rows.
struct RowCopy {
  const uint8_t* from;
  int64_t from_step;
  uint8_t* to;
  int64_t to_step;
  int64_t rows;
  int64_t length;
};

/// Some outputs along a line of a depthwise convolution. Lines of taps go in groups of four.
struct Int8DepthwiseLine {
  /// The first position inside x, in each line of taps. The last is read to the end of its panel.
  const int8_t* const* lines;
  int64_t groups;
  /// The positions that are read: in the padding, inside x, and in all.
  int64_t leading;
  int64_t inside;
  int64_t positions;
  /// Tap t of output o reads the position o * stride + t * dilation.
  int64_t outputs;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  /// It holds a word for each group, position and row of a panel.
  int32_t* scratch;
};

/// A sum or a product of two rows, as operators.def defines them.
struct Int8Pair {
  const int8_t* a;
  const int8_t* b;
  int64_t count;
  /// These are a sum's factors, or a product's zero points.
  int16_t a_parameter;
  int16_t b_parameter;
  int32_t bias;
  int32_t multiplier;
  Int8Result result;
};

/// y = round(scale * the sum of (x - x_zero) / divisor), for each channel.
struct Int8Average {
  const int8_t* x;
  int64_t channels;
  int8_t x_zero;
  float scale;
  Int8Result result;
  float divisor = 1;
};

}  // namespace pith::runtime
