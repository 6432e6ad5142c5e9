// What the microkernels are given.
//
// Nothing here may define a function: a copy compiled for a wide target could be the one that the
// linker keeps.
#pragma once

#include <cstdint>

#include "schema/choices.h"
#include "schema/encoding.h"

namespace pith::runtime {

/// The most terms that a float32 sum takes one after the other. It then drifts by 1e-5 or so of its
/// value where they are all alike, and else by far less.
inline constexpr int64_t longest_chain = 2048;
/// The same for a sum in half floats, whose error is then about 0.1% of a typical result.
inline constexpr int64_t longest_half_chain = 64;

struct ActivationParameters {
  Activation function = Activation::none;
  float alpha = 0;
  float beta = 0;
};

using Unary = void(const float* x, float* y, int64_t count);
/// A step is 1 for a row, or 0 for a scalar that is repeated.
template <class T>
using Binary = void(const T* a, int64_t a_step, const T* b, int64_t b_step, T* y, int64_t count);

/// Where a product goes: result = activation(product + bias + residual).
template <class T>
struct Epilogue {
  T* result = nullptr;
  /// It is optional, and indexed by channel.
  const T* bias = nullptr;
  /// It is optional, and indexed as the result is.
  const T* residual = nullptr;
  ActivationParameters activation = {};
};

/// A range of K, the axis that a GEMM sums over.
template <class T>
struct KRange {
  /// Where each row's inputs lie once `offset` is added.
  const T* const* inputs;
  int64_t offset;
  int64_t length;
  /// The range's first column in the first panel.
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
template <class T>
struct PanelGemm {
  const KRange<T>* k_ranges;
  int64_t k_range_count;
  int64_t rows;
  /// Inputs at this address are all zero.
  const T* zeros;
  /// The step between the weights of consecutive panels.
  int64_t panel_step;
  /// The channels to write. The first panel is the one that holds `first_channel`.
  int64_t first_channel;
  int64_t last_channel;
  /// Each row's index of channel 0 in the result. They ascend, if there is an activation.
  const int64_t* outputs;
  Epilogue<T> epilogue;
  /// Whether what is in the result is added to the sum, before the residual is.
  bool resumes = false;
  /// The type of the weights.
  ElementType storage = element_type_of<T>;
  Upcoming upcoming = {};
};

/// A softmax down each column of a matrix of scores whose rows, the keys, come a few at a time.
struct ColumnSoftmax {
  /// This is a multiple of `panel_rows`.
  int64_t columns;
  /// Each column's largest score so far, and the sum of its terms relative to that.
  float* largest;
  float* sums;
  /// Further rows of sums, which are kept relative to the largest score too.
  float* results;
  int64_t result_rows;
};

/// Some keys or values of one head.
struct CacheEntries {
  /// It is f32, f16, or i8 with a float32 scale after each entry's `width` integers.
  ElementType element;
  const void* data;
  /// This counts elements.
  int64_t step;
  int64_t count;
  int64_t width;
};

/// Does something with the entries for each of some rows of floats. The rows that have a float for
/// each entry are `step` apart, and those as wide as an entry are dense.
using ForEachQuery = void(const CacheEntries& entries, const float* x, float* y, int64_t rows,
                          int64_t step);

/// One position in a window.
struct Tap {
  /// The index of its channel 0 in the input.
  int64_t input;
  /// Its row-major place in the window.
  int64_t index;
};

/// Neighbouring outputs whose windows have the same taps inside the input.
struct WindowRun {
  /// The taps of the first output.
  const Tap* taps;
  int64_t tap_count;
  int64_t count;
  /// How far the taps move from one output to the next.
  int64_t input_step;
  /// The index of the first output's channel 0 in the result, and the distance to the next's.
  int64_t output;
  int64_t output_step;
};

/// How many groups a convolution has, and the channels of each.
struct Groups {
  int64_t count;
  int64_t inputs;
  int64_t outputs;
};

/// The operands of a convolution whose channels have a row of weights each.
template <class T>
struct Depthwise {
  const T* x;
  /// Those of x and of the result.
  int64_t channels;
  /// These are in panels, `panel_step` apart.
  const T* weights;
  int64_t panel_step;
  Epilogue<T> epilogue;
};

/// Does the channels from `first` on.
template <class T>
using DepthwiseRun = void(const WindowRun& run, const Depthwise<T>& conv, int64_t first);

/// The microkernels for whole lines take channels in multiples of this.
inline constexpr int64_t line_channels = 8;
inline constexpr int64_t most_depthwise_lines = 32;

/// A whole line of a depthwise convolution's outputs.
struct DepthwiseLine {
  /// The first position of each input line that it reads, with the index of that line's first tap.
  const Tap* lines;
  int64_t line_count;
  /// This is added to those positions.
  int64_t offset;
  /// These count along a line. Tap t of output o reads the position start + o * stride + t.
  int64_t inputs;
  int64_t outputs;
  int64_t start;
  /// The index of the first output's channel 0 in the result.
  int64_t output;
};

/// `zeros` stands for a position in the padding.
template <class T>
using DepthwiseLines = void(const DepthwiseLine& line, const Depthwise<T>& conv, const T* zeros);
template <class T>
using FindDepthwiseLines = DepthwiseLines<T>*(int64_t taps, int64_t stride);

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

/// The 3 by 3 taps of some panels of filters.
template <class T>
struct FilterTaps {
  const T* first;
  int64_t tap_step;
  int64_t panel_step;
};

/// How far a GEMM's operands move from one of Winograd's points to the next.
struct PointSteps {
  int64_t inputs;
  int64_t weights;
  int64_t result;
};

/// Sums up a pixel's magnitudes times their channels' gains: in all, over the solid channels, and
/// as the largest.
struct Mass {
  float total;
  float solid;
  float peak;
};

/// The share that each input channel has in the mass of some filters that are not all zero.
struct ChannelShares {
  /// A channel has no share in a filter where one of its taps is below this part of another.
  float least_tap;
  int64_t filters = 0;
  /// The sum of each weight's share over the panels, laid out as one panel.
  float* sums;
  /// The least in any filter, without the channel's round weights and the largest of its others.
  float* least;
};

/// One panel of an encoded matrix.
struct EncodedPanel {
  const Encoding& encoding;
  const void* elements;
  /// Its place among the matrix's panels.
  int64_t index;
  /// How many blocks a row of integers has.
  int64_t blocks;
};

/// One row of inputs times some channels of a matrix of i8.
struct IntegerGemv {
  const float* x;
  int64_t columns;
  const Encoding* encoding;
  const void* panels;
  int64_t first_channel;
  int64_t last_channel;
  /// The index of channel 0 in the result.
  int64_t output;
  Epilogue<float> epilogue;
};

/// Matrices to transpose: y[column * y_step + row] = x[row * x_step + column]. Steps count
/// elements.
struct Planes {
  const void* x;
  int64_t x_step;
  void* y;
  int64_t y_step;
  int64_t rows;
  int64_t columns;
  /// It is 1, 2 or 4.
  int64_t element_bytes = 4;
  int64_t count = 1;
  int64_t x_plane_step = 0;
  int64_t y_plane_step = 0;
};

struct WeightedLine {
  const float* x;
  float weight;
};

/// Makes y, which overlaps none of the lines, from `count` elements of each.
using CombineLines = void(const WeightedLine* lines, int64_t line_count, float start, float* y,
                          int64_t count);

/// y[row * y_step + column] = the sum over k of a[row, k] * b[column, k].
struct WideGemm {
  struct Factor {
    const void* data;
    int64_t row_step;
    int64_t depth_step;
  };

  /// It is f64, or an integer of 32 or 64 bits.
  ElementType element;
  Factor a;
  Factor b;
  void* y;
  int64_t y_step;
  int64_t rows;
  int64_t columns;
  /// It is at least 1.
  int64_t depth;
};

}  // namespace pith::runtime
