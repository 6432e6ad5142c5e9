// The inner loops of the float32 kernels, compiled once for each target, behind one function table.
//
// None reads or writes past the elements it is given, or needs them aligned to more than their
// size. Nothing here may define a function: a copy compiled for a wide target could be the one that
// the linker keeps.
#pragma once

#include <cstdint>

#include "runtime_stub/kernels/target.h"
#include "schema/choices.h"
#include "schema/encoding.h"

namespace pith {
class Attributes;
}

namespace pith::runtime {

struct ActivationParameters {
  Activation function = Activation::none;
  float alpha = 0;
  float beta = 0;
};

/// From the attributes `activation`, `alpha` and `beta`.
ActivationParameters read_activation(const Attributes& attributes);

/// Where a product goes: result = activation(product + bias + residual).
struct Epilogue {
  float* result = nullptr;
  /// Optional, and indexed by channel.
  const float* bias = nullptr;
  /// Optional, and indexed as the result is.
  const float* residual = nullptr;
  ActivationParameters activation = {};
};

/// A stretch of the axis that a product sums over.
struct Stretch {
  /// For each row, where its inputs lie once `offset` is added.
  const float* const* inputs;
  int64_t offset;
  int64_t length;
  /// The stretch's first column in the first panel.
  const void* weights;
};

/// What will be read next, as a piece of each of some panels. Steps are in bytes. It is only
/// fetched into the cache, so it need not exist.
struct Upcoming {
  uintptr_t address = 0;
  int64_t panels = 0;
  int64_t panel_step = 0;
  int64_t bytes = 0;
};

/// Rows of inputs times a few panels of weights, summed over all or part of their columns.
struct PanelProduct {
  const Stretch* stretches;
  int64_t stretch_count;
  int64_t rows;
  /// Inputs at this address are all zero.
  const float* zeros;
  /// Between the weights of consecutive panels.
  int64_t panel_step;
  /// The channels to write. The first panel is the one that holds `first_channel`.
  int64_t first_channel;
  int64_t last_channel;
  /// For each row, the index of its channel 0 in the result.
  const int64_t* outputs;
  Epilogue epilogue;
  /// Whether the sum starts from what is in the result, instead of the bias.
  bool resumes;
  /// Of the weights. A single row also takes f16 and bf16.
  ElementType storage = ElementType::f32;
  Upcoming upcoming = {};
};

/// A softmax down each column of a matrix of scores whose rows, the keys, come a few at a time.
struct ColumnSoftmax {
  /// A multiple of `panel_rows`.
  int64_t columns;
  /// For each column: its largest score so far, and the sum of its terms relative to that.
  float* largest;
  float* sums;
  /// Further rows of sums, which are kept relative to the largest score too.
  float* results;
  int64_t result_rows;
};

/// One position in a window.
struct Tap {
  /// The index of its channel 0 in the input.
  int64_t input;
  /// Its row-major place in the window.
  int64_t index;
};

/// Neighbouring outputs whose windows have the same taps inside the input.
struct WindowRun {
  /// Of the first output.
  const Tap* taps;
  int64_t tap_count;
  int64_t count;
  /// How far the taps move from one output to the next.
  int64_t input_step;
  /// The index of the first output's channel 0 in the result, and the distance to the next's.
  int64_t output;
  int64_t output_step;
};

/// Of a convolution: how many, and the channels of each.
struct Groups {
  int64_t count;
  int64_t inputs;
  int64_t outputs;
};

/// A whole line of a depthwise convolution's outputs.
struct DepthwiseLine {
  /// The first position of each input line that it reads, with the index of that line's first tap.
  const Tap* lines;
  int64_t line_count;
  /// Along a line. Tap t of output o reads the position start + o * stride + t.
  int64_t inputs;
  int64_t outputs;
  int64_t start;
  /// The index of the first output's channel 0 in the result.
  int64_t output;
};

/// Winograd's method makes a patch of 4 by 4 outputs from the products at 6 by 6 points.
inline constexpr int64_t patch_size = 4;
inline constexpr int64_t patch_span = 6;
inline constexpr int64_t patch_points = patch_span * patch_span;

/// A patch's place in the input or the result. Only some of its rows and columns may lie inside.
struct Patch {
  /// The index of channel 0 at its corner.
  int64_t corner;
  int64_t row_step;
  int64_t column_step;
  int64_t first_row;
  int64_t last_row;
  int64_t first_column;
  int64_t last_column;
};

/// A byte q stands for `scale * (q - zero point)`.
struct ByteScale {
  float scale = 1;
  /// Its bits.
  uint8_t zero_point = 0;
  bool is_signed = false;
};

struct Bounds {
  float least;
  float greatest;
};

/// One row of inputs times some channels of a matrix of i8 or u4.
struct IntegerRow {
  const float* x;
  int64_t columns;
  const Encoding* encoding;
  const void* panels;
  int64_t first_channel;
  int64_t last_channel;
  /// The index of channel 0 in the result.
  int64_t output;
  Epilogue epilogue;
};

struct Simd {
  // Element by element. The result may be in the place of an operand.

  using Unary = void (*)(const float* x, float* y, int64_t count);
  /// A step is 1 for a row, or 0 for a scalar that is repeated.
  using Binary = void (*)(const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
                          int64_t count);

  void (*activate)(const ActivationParameters& activation, const float* x, float* y, int64_t count);
  Unary exp;
  Unary erf;
  Unary sqrt;
  Binary add;
  Binary sub;
  Binary mul;
  Binary div;

  // Along a row.

  float (*sum)(const float* x, int64_t count);
  /// Sets x to -Inf wherever `seen` is 0.
  void (*hide)(const uint8_t* seen, float* x, int64_t count);
  /// Passes over NaN. -Inf if there is nothing else.
  float (*largest)(const float* x, int64_t count);
  /// Writes exp(x - largest), or 0 for a subnormal, and returns the sum. Works in place.
  float (*softmax_terms)(const float* x, float largest, float* y, int64_t count);
  /// Takes the scores of further keys into account, and writes their terms as panels.
  void (*weigh_columns)(const ColumnSoftmax& state, const float* scores, int64_t keys,
                        float* terms);
  /// The logarithm of a sum of terms, which is at least 1, or NaN.
  float (*log_of_sum)(float sum);
  /// Layer normalization if `centred`, and else by the root mean square. Scale and bias are
  /// optional.
  void (*normalize)(const float* x, const float* scale, const float* bias, float epsilon,
                    bool centred, float* y, int64_t count);
  /// The rotary operator on one row whose pairs are `half` apart.
  void (*rotate)(const float* x, const float* cos, const float* sin, float* y, int64_t half);

  /// y[column * y_step + row] = x[row * x_step + column], for any elements of 4 bytes.
  void (*transpose)(const void* x, int64_t x_step, void* y, int64_t y_step, int64_t rows,
                    int64_t columns);

  // Quantization.

  /// Of at least one element. -0 is below +0, and a NaN makes both NaN.
  Bounds (*bounds)(const float* x, int64_t count);
  /// Rounds ties to even, and saturates. NaN gives a zero byte.
  void (*quantize)(const float* x, const ByteScale& scale, uint8_t* y, int64_t count);
  void (*dequantize)(const uint8_t* x, const ByteScale& scale, float* y, int64_t count);
  void (*multiply_integer_row)(const IntegerRow& row);

  // Products.

  void (*multiply)(const PanelProduct& product);
  /// y[row] = the dot product of x with the `length` elements at matrix + row * row_step.
  void (*dots)(const float* x, const float* matrix, int64_t row_step, int64_t length, float* y,
               int64_t rows);
  /// y = the sum over the rows of x[row] times the `length` elements at matrix + row * row_step.
  void (*blend)(const float* x, const float* matrix, int64_t row_step, int64_t length, float* y,
                int64_t rows);
  /// y[row] = the sum over stretches whose weights are a plain row that starts
  /// `weight_offset` floats further on.
  void (*dot_stretches)(const Stretch* stretches, int64_t count, int64_t weight_offset, float* y,
                        int64_t rows);
  /// Writes `count` columns of an encoded panel, from `first` on, as a float32 panel.
  /// `first_block` counts the blocks of parameters that belong to earlier panels.
  void (*widen)(const Encoding& encoding, const void* panel, int64_t first_block, int64_t first,
                int64_t count, float* y);

  // Windows over channels-last inputs.

  /// Each channel has its own row of weights, in float32 panels that are `panel_step` apart.
  void (*depthwise)(const WindowRun& run, const float* x, int64_t channels, const float* weights,
                    int64_t panel_step, const Epilogue& epilogue);
  using DepthwiseLines = void (*)(const DepthwiseLine& line, const float* x, int64_t channels,
                                  const float* weights, int64_t panel_step,
                                  const Epilogue& epilogue);
  /// The same, faster, for the usual taps and strides along a line, and channels. Null for others.
  DepthwiseLines (*find_depthwise_lines)(int64_t taps, int64_t stride, int64_t channels);
  /// For groups of up to 8 output channels that either have one input, or have a power of two of
  /// outputs and no more inputs. Null on the scalar target.
  void (*small_groups)(const WindowRun& run, const float* x, const Groups& groups,
                       const float* weights, int64_t panel_step, const Epilogue& epilogue);
  /// NaN wins.
  void (*max_pool)(const WindowRun& run, const float* x, int64_t channels, float* y);
  void (*average_pool)(const WindowRun& run, const float* x, int64_t channels, float divisor,
                       float* y);

  // Winograd's transforms, to and from a row of values for each point. Those rows are `point_step`
  // apart, and have room for whole panels. Null on the scalar target.

  void (*spread_inputs)(const Patch& patch, const float* x, int64_t channels, float* points,
                        int64_t point_step);
  /// Of `count` floats of a panel, for each of 3 by 3 taps that are `tap_step` apart.
  void (*spread_weights)(const float* panel, int64_t tap_step, int64_t count, float* points,
                         int64_t point_step);
  void (*collect_outputs)(const Patch& patch, const float* points, int64_t point_step,
                          int64_t channels, const Epilogue& epilogue);
};

/// Of a target that is available.
const Simd& simd(Target target);

}  // namespace pith::runtime
