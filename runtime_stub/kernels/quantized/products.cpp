// The operators quantized_dense and quantized_conv.
//
// With weights of 8 bits per channel they are an int8 GEMM. An x of float32, which has no scale, is
// then quantized first: each row of a dense, and each image of a conv, to its own range. With other
// weights they dequantize x, and run as their float namesakes do.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime_stub/kernels/conv/convolution.h"
#include "runtime_stub/kernels/gemm/dense.h"
#include "runtime_stub/kernels/quantized/int8_gemm.h"

namespace pith::runtime {
namespace {

using enum ElementType;

namespace operand {
enum : size_t { x, weights, bias, residual, scale, zero_point, weight_sums };
}

Int8Parameters given_parameters(const KernelCall& call) {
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
    if (!call.context.only_measures) {
      simd::dequantize[call.context.cpu](x.as<const uint8_t>(), given_parameters(call),
                                         wide.as<float>(), x.count());
    }
  }
  const std::array<const Tensor*, 4> inputs = {&wide, call.inputs[operand::weights],
                                               call.optional_input(operand::bias),
                                               call.optional_input(operand::residual)};
  return run({call.attributes, inputs, call.outputs, call.context, call.pads});
}

bool suits_int8_gemm(const Operands& node) {
  return has_int8_panels(node.input(operand::weights)) && node.attributes.integer("groups") <= 1;
}

bool suits_int8_gemm(const KernelCall& call) {
  return suits_int8_gemm({call.attributes, call.inputs}) && call.input(operand::x).count() > 0;
}

/// A variant of the float operator, for the nodes that run in float.
template <const Variant& variant>
constexpr Variant in_float{
    [](const Operands& node) { return !suits_int8_gemm(node) && variant.applies(node); },
    [](const KernelCall& call) { return run_in_float(call, variant.run); }};

/// Spans the values and zero. A value that is not finite makes the scale, and so the results, NaN.
Int8Parameters parameters_for(Bounds bounds) {
  const float low = std::min(bounds.least, 0.0F);
  const float high = std::max(bounds.greatest, 0.0F);
  const float scale = std::max(high / 255 - low / 255, std::numeric_limits<float>::min());
  if (!std::isfinite(scale)) return {std::numeric_limits<float>::quiet_NaN()};
  return {scale, static_cast<uint8_t>(std::min(0.5F - low / scale, 255.0F))};
}

/// Quantizes floats into scratch memory, as `parts` equal parts that each get their own range.
Status quantize_parts(const KernelCall& call, int64_t parts, Int8Inputs& inputs) {
  KernelContext& context = call.context;
  const Tensor& x = call.input(operand::x);
  auto* bytes = context.scratch<uint8_t>(x.count());
  auto* scales = context.scratch<Int8Parameters>(parts);
  if (bytes == nullptr || scales == nullptr) return Status::out_of_memory();
  const int64_t length = x.count() / parts;
  context.parallel_for(parts, streaming_grain(length), [&](int64_t part, int64_t end, size_t) {
    for (; part < end; ++part) {
      const float* values = x.as<const float>() + part * length;
      scales[part] = parameters_for(simd::bounds[context.cpu](values, length));
      simd::quantize[context.cpu](values, scales[part], bytes + part * length, length);
    }
  });
  inputs = {bytes, scales, call.output().count() / call.output().shape.back() / parts};
  return {};
}

/// Floats are quantized in `parts` parts.
Status multiply(const KernelCall& call, int64_t parts) {
  KernelContext& context = call.context;
  Int8Parameters given;
  Int8Inputs inputs{call.input(operand::x).as<const uint8_t>(), &given};
  if (call.input(operand::x).element == f32) {
    PITH_TRY(quantize_parts(call, parts, inputs));
  } else if (!context.only_measures) {
    given = given_parameters(call);
  }

  const Tensor* stored_sums = call.optional_input(operand::weight_sums);
  Int8Weights weights = int8_weights(call.input(operand::weights), stored_sums);
  if (stored_sums == nullptr) {
    auto* sums = context.scratch<int32_t>(panel_count(weights.channels) * panel_rows);
    if (sums == nullptr) return Status::out_of_memory();
    if (!context.only_measures) simd::sum_weights[context.cpu](weights, sums);
    weights.sums = sums;
  }

  const Epilogue whole = read_epilogue<float>(call);
  return multiply_bytes(call, inputs, weights, [&](Int8Gemm& block, Interval rows) {
    const int64_t first = rows.first * weights.channels;
    block.epilogue = {whole.result + first, whole.bias,
                      whole.residual != nullptr ? whole.residual + first : nullptr};
    simd::gemm_int8[context.cpu](block);
    if (whole.activation.function == Activation::none) return;
    for (int64_t row = 0; row < block.rows; ++row) {
      float* result = block.epilogue.result + row * weights.channels + block.first_channel;
      simd::activate[context.cpu](whole.activation, result, result,
                                  block.last_channel - block.first_channel);
    }
  });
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
  if (rule.has(operand::zero_point)) {
    rule.require_element(operand::zero_point, {rule.element(operand::x)});
    rule.shape(operand::zero_point, 0);
  }
  if (rule.has(operand::weight_sums)) require_panel_list(rule, operand::weight_sums);
}

void quantized_dense_shape(ShapeRule& rule) {
  require_quantized_input(rule);
  finish_with_epilogue(rule, dense_sizes(rule));
}

void quantized_conv_shape(ShapeRule& rule) {
  require_quantized_input(rule);
  finish_with_epilogue(rule, convolution_sizes(rule, false));
}

Status run_quantized_dense(const KernelCall& call) {
  if (!suits_int8_gemm(call)) return run_in_float(call, kernels::dense.run);
  return multiply(call, call.output().count() / call.output().shape.back());
}

Status run_quantized_conv(const KernelCall& call) {
  if (!suits_int8_gemm(call)) return run_in_float(call, kernels::conv.run);
  return multiply(call, call.input(operand::x).shape[0]);
}

}  // namespace

const Kernel kernels::quantized_dense{quantized_dense_shape, run_quantized_dense,
                                      Kernel::takes_scratch};
const Variant variants::quantized_dense::narrow_weights = in_float<dense::narrow_weights>;

const Kernel kernels::quantized_conv{quantized_conv_shape, run_quantized_conv,
                                     Kernel::takes_scratch};
const Variant variants::quantized_conv::planar = in_float<conv::planar>;
const Variant variants::quantized_conv::few_channels = in_float<conv::few_channels>;
const Variant variants::quantized_conv::small_groups = in_float<conv::small_groups>;
const Variant variants::quantized_conv::wide_depthwise = in_float<conv::wide_depthwise>;
const Variant variants::quantized_conv::winograd = in_float<conv::winograd>;

}  // namespace pith::runtime
