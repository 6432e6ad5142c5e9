// quantized_dense and quantized_conv.
//
// With weights of 8 bits per channel they are an int8 GEMM. An x of float32, which has no scale, is
// then quantized first: each row of a dense, and each image of a conv, to its own range. With other
// weights they dequantize x, and run as their float namesakes do.
#include <array>

#include "runtime_stub/kernels/conv/convolution.h"
#include "runtime_stub/kernels/gemm/dense.h"
#include "runtime_stub/kernels/quantized/int8_inputs.h"

namespace pith::runtime {
namespace {

using enum ElementType;

namespace operand {
enum : size_t { x, weights, bias, residual, scale, zero_point };
}

Int8Parameters given_scale(const KernelCall& call) {
  const Tensor* zero_point = call.optional_input(operand::zero_point);
  return {*call.input(operand::scale).as<const float>(),
          zero_point != nullptr ? *zero_point->as<const uint8_t>() : uint8_t{0},
          call.input(operand::x).element == i8};
}

Status run_in_float(const KernelCall& call, KernelFunction run) {
  const Tensor& x = call.input(operand::x);
  Tensor wide{.element = f32, .data = x.data, .shape = x.shape};
  if (x.element != f32) {
    wide.data = call.context.scratch<float>(x.count() + 1);
    if (wide.data == nullptr) return Status::out_of_memory();
    simd::dequantize[call.context.cpu](x.as<const uint8_t>(), given_scale(call), wide.as<float>(),
                                       x.count());
  }
  const std::array<const Tensor*, 4> inputs = {&wide, call.inputs[operand::weights],
                                               call.optional_input(operand::bias),
                                               call.optional_input(operand::residual)};
  return run({call.attributes, inputs, call.outputs, call.context, call.pads});
}

bool suits_int8_gemm(const Operands& node) {
  const Tensor& weights = node.input(operand::weights);
  if (weights.encoding == nullptr || node.attributes.integer("groups") > 1) return false;
  const int64_t columns = Matrix::of(weights).columns;
  return weights.encoding->storage == i8 && weights.encoding->block >= columns &&
         columns <= most_int8_columns;
}

bool suits_int8_gemm(const KernelCall& call) {
  return suits_int8_gemm({call.attributes, call.inputs}) && call.input(operand::x).count() > 0;
}

/// A variant of the float operator, for the nodes that run in float.
template <const Variant& variant>
constexpr Variant in_float{
    [](const Operands& node) { return !suits_int8_gemm(node) && variant.applies(node); },
    [](const KernelCall& call) { return run_in_float(call, variant.run); }};

/// Writes some rows of inputs into a block, on a worker.
using CopyRows = FunctionRef<void(const Int8Inputs&, Interval, const Int8Gemm&, size_t worker)>;

/// Floats are quantized in `parts` parts.
Status multiply(const KernelCall& call, int64_t parts, CopyRows copy_rows) {
  KernelContext& context = call.context;
  const Tensor& x = call.input(operand::x);
  const Matrix weights = Matrix::of(call.input(operand::weights));
  const int64_t rows = call.output().count() / weights.rows;
  Int8Inputs inputs;
  if (x.element == f32) {
    PITH_TRY(inputs.quantize(context, x, parts, rows));
  } else {
    inputs.view(x, given_scale(call));
  }

  constexpr int64_t block_bytes = (1 << 19) / int8_block_room;
  const int64_t row_step = divide_up(weights.columns, int8_row_alignment) * int8_row_alignment;
  const int64_t block_rows = std::min({block_bytes / row_step, most_block_rows - 1, rows});
  PerWorker<uint8_t> blocks;
  PerWorker<Int8Row> row_lists;
  if (!blocks.allocate(context, (block_rows + 1) * row_step * int8_block_room) ||
      !row_lists.allocate(context, block_rows)) {
    return Status::out_of_memory();
  }

  const Epilogue epilogue = read_epilogue(call);
  const auto task = [&](int64_t, Interval some, Interval channels, size_t worker) {
    const Int8Gemm block{blocks[worker], row_step,         weights.columns, row_lists[worker],
                         some.size(),    weights.encoding, weights.data,    channels.first,
                         channels.last,  epilogue};
    copy_rows(inputs, some, block, worker);
    simd::gemm_int8[context.cpu](block);
    if (epilogue.activation.function == Activation::none) return;
    for (const Int8Row& row : std::span(block.rows, block.row_count)) {
      float* result = epilogue.result + row.output + channels.first;
      simd::activate[context.cpu](epilogue.activation, result, result, channels.size());
    }
  };
  // One instruction does four columns.
  GemmWork{1, rows, {0, weights.rows}, weights.columns / 4, block_rows}.run(context, task);
  return {};
}

void require_quantized_input(ShapeRule& rule) {
  rule.set_element(0, f32);
  rule.require_element(operand::x, {u8, i8, f32});
  for (const size_t index : {operand::weights, operand::bias, operand::residual, operand::scale}) {
    if (rule.has(index)) rule.require_element(index, {f32});
  }
  rule.require(rule.has(operand::scale) == (rule.element(operand::x) != f32),
               "an input has a scale if and only if it is quantized");
  if (rule.has(operand::scale)) rule.shape(operand::scale, 0);
  if (!rule.has(operand::zero_point)) return;
  rule.require_element(operand::zero_point, {rule.element(operand::x)});
  rule.shape(operand::zero_point, 0);
}

void quantized_dense_shape(ShapeRule& rule) {
  require_quantized_input(rule);
  dense_sizes(rule);
}

void quantized_conv_shape(ShapeRule& rule) {
  require_quantized_input(rule);
  convolution_sizes(rule, false);
}

Status run_quantized_dense(const KernelCall& call) {
  if (!suits_int8_gemm(call)) return run_in_float(call, kernels::dense.run);
  const int64_t channels = call.output().shape.back();
  return multiply(call, call.output().count() / channels,
                  [&](const Int8Inputs& inputs, Interval rows, const Int8Gemm& block, size_t) {
                    inputs.copy_rows(rows, channels, block);
                  });
}

Status run_quantized_conv(const KernelCall& call) {
  if (!suits_int8_gemm(call)) return run_in_float(call, kernels::conv.run);
  const Shape& x = call.input(operand::x).shape;
  const Shape& weights = call.input(operand::weights).shape;
  const std::span sizes = weights.range(1, weights.size() - 1);
  const Window window(WindowAttributes(call), x, sizes, call.output().shape);
  PerWorker<Tap> taps;
  if (!taps.allocate(call.context, element_count(sizes))) return Status::out_of_memory();
  return multiply(
      call, x[0],
      [&](const Int8Inputs& inputs, Interval positions, const Int8Gemm& block, size_t worker) {
        inputs.copy_windows(window, positions, x.back(), taps[worker], block);
      });
}

}  // namespace

const Kernel kernels::quantized_dense{quantized_dense_shape, run_quantized_dense};
const Variant variants::quantized_dense::narrow_weights = in_float<dense::narrow_weights>;

const Kernel kernels::quantized_conv{quantized_conv_shape, run_quantized_conv};
const Variant variants::quantized_conv::few_channels = in_float<conv::few_channels>;
const Variant variants::quantized_conv::small_groups = in_float<conv::small_groups>;
const Variant variants::quantized_conv::wide_depthwise = in_float<conv::wide_depthwise>;
const Variant variants::quantized_conv::winograd = in_float<conv::winograd>;

}  // namespace pith::runtime
