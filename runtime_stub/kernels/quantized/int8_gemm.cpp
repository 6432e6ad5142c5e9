#include "runtime_stub/kernels/quantized/int8_gemm.h"

#include <algorithm>
#include <cstring>

#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {
namespace {

/// This is a multiple of every target's tile.
constexpr int64_t tile_rows = 12;
/// Long rows go in smaller blocks, but in enough to pay for reading the weights.
constexpr int64_t block_bytes = 128 << 10;
constexpr int64_t least_block_rows = 60;

/// A dense is a conv without spatial axes, whose batch is all its rows.
Window window_of(const KernelCall& call, const Int8Weights& weights) {
  const Shape& shape = call.input(1).shape;
  const std::span sizes = shape.range(1, shape.size() - 1);
  if (!sizes.empty())
    return {WindowAttributes(call), call.input(0).shape, sizes, call.output().shape};
  const int64_t rows = call.output().count() / weights.channels;
  return {WindowAttributes(call), {rows, weights.columns}, {}, {rows, weights.channels}};
}

/// Only a node's first run looks at its weights.
Int8Weights with_known_size(KernelContext& context, Int8Weights weights) {
  enum : uint64_t { unknown, small, large };
  if (context.only_measures) return weights;
  uint64_t& size = context.node_state().word;
  if (size == unknown) size = simd::are_small_weights[context.cpu](weights) ? small : large;
  weights.are_small = size == small;
  return weights;
}

struct Im2col {
  /// Writes the windows at some positions, with each tap's channels from `first_channel` on.
  void copy(Interval positions, int64_t first_channel, Tap* taps, uint8_t* rows) const {
    window.for_each_run(positions, taps, [&](const Window::Run& run) {
      uint8_t* const row = rows + (run.position - positions.first) * row_step;
      if (run.tap_count * depth < columns) {
        std::memset(row, inputs.scale_of(run.position).zero_point, run.count * row_step);
      }
      // Taps that are neighbours both in the window and in the input are copied at once.
      const bool lines_are_dense = run.tap_count > 1 &&
                                   run.taps[1].index == run.taps[0].index + 1 &&
                                   run.taps[1].input == run.taps[0].input + depth;
      const int64_t merged = lines_are_dense ? run.line_taps : 1;
      for (const Tap* tap = run.taps; tap != run.taps + run.tap_count; tap += merged) {
        copy_rows({inputs.bytes + tap->input + first_channel, run.input_step,
                   row + tap->index * depth, row_step, run.count, merged * depth});
      }
    });
  }

  const Window& window;
  const Int8Inputs& inputs;
  int64_t depth;
  int64_t columns;
  int64_t row_step;
  void (*copy_rows)(const RowCopy&);
};

}  // namespace

void Int8Inputs::list_scales(Interval rows, Int8Row* list) const {
  for (int64_t row = rows.first; row < rows.last;) {
    const int64_t count = std::min(rows.last - row, rows_per_scale - row % rows_per_scale);
    list = std::fill_n(list, count, Int8Row{scale_of(row)});
    row += count;
  }
}

bool has_int8_panels(const Tensor& weights) {
  if (weights.encoding == nullptr) return false;
  const int64_t columns = Matrix::of(weights).columns;
  return weights.encoding->storage == ElementType::i8 && weights.encoding->block >= columns &&
         weights.encoding->row_scales == nullptr && columns <= most_int8_columns;
}

Int8Weights int8_weights(const Tensor& weights, const Tensor* sums) {
  const Matrix matrix = Matrix::of(weights);
  return {matrix.encoding, matrix.as<int32_t>(), data_or_null<int32_t>(sums), matrix.rows,
          matrix.columns};
}

void require_panel_list(ShapeRule& rule, size_t operand) {
  rule.require_element(operand, {ElementType::i32});
  const Sizes weights = rule.shape(1);
  if (weights.empty()) return;
  rule.same(rule.shape(operand, 1)[0], ceil_div(weights[0], panel_rows) * panel_rows,
            "a list's length and the rows of the weights' panels");
}

Status multiply_bytes(const KernelCall& call, const Int8Inputs& inputs, const Int8Weights& stored,
                      FinishBlock finish) {
  KernelContext& context = call.context;
  const Int8Weights weights = with_known_size(context, stored);
  const Window window = window_of(call, weights);
  const int64_t x_channels = call.input(0).shape.back();
  const int64_t depth = call.input(1).shape.back();
  const int64_t group_outputs = weights.channels / (x_channels / depth);
  const bool is_in_place = window.is_pointwise() && depth % int8_row_grain == 0;

  const int64_t row_step = divide_up(weights.columns, int8_row_alignment) * int8_row_alignment;
  const int64_t affordable = block_bytes / row_step / tile_rows * tile_rows;
  const int64_t block_rows =
      std::min(std::clamp(affordable, least_block_rows, most_int8_rows), window.positions());
  PerWorker<Tap> taps;
  PerWorker<Int8Row> scales;
  PerWorker<uint8_t> copies;
  PerWorker<uint8_t> scratch;
  if (!taps.allocate(context, weights.columns / depth) || !scales.allocate(context, block_rows) ||
      !copies.allocate(context, is_in_place ? 0 : block_rows * row_step) ||
      !scratch.allocate(context, (2 * block_rows + panel_rows) * row_step)) {
    return Status::out_of_memory();
  }

  const Im2col im2col{window,          inputs,   depth,
                      weights.columns, row_step, simd::copy_rows[context.cpu]};
  const auto task = [&](int64_t, Interval rows, Interval channels, size_t worker) {
    inputs.list_scales(rows, scales[worker]);
    Int8Gemm block{.inputs = copies[worker],
                   .input_step = is_in_place ? x_channels : row_step,
                   .rows = rows.size(),
                   .is_signed = inputs.scales->is_signed,
                   .row_scales = scales[worker],
                   .scratch = scratch[worker],
                   .weights = weights,
                   .last_channel = channels.first};
    while (block.last_channel < channels.last) {
      const int64_t group = block.last_channel / group_outputs;
      block.first_channel = block.last_channel;
      block.last_channel = std::min((group + 1) * group_outputs, channels.last);
      if (is_in_place) {
        block.inputs = inputs.bytes + rows.first * x_channels + group * depth;
      } else {
        im2col.copy(rows, group * depth, taps[worker], copies[worker]);
      }
      finish(block, rows);
    }
  };
  // One instruction does four columns.
  GemmWork{1, window.positions(), {0, weights.channels}, weights.columns / 4, block_rows, tile_rows}
      .run(context, task);
  return {};
}

}  // namespace pith::runtime
