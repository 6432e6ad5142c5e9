// The operators that change an element's type: cast, quantize and dequantize.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/elementwise/operation.h"
#include "runtime_stub/kernels/walker.h"
#include "runtime_stub/kernels/work.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

using enum ElementType;

Overflow overflow_of(const Attributes& attributes) {
  return attributes.flag("no_saturation") ? Overflow::infinity_or_nan : Overflow::saturate;
}

void cast_shape(ShapeRule& rule) {
  rule.set_element(0, rule.attributes().choice<ElementType>("to"));
  broadcast_shape(rule);
}

constexpr auto power_below = [](double x) {
  return std::isnormal(x) ? std::ldexp(1.0, std::ilogb(x)) : x;
};
constexpr auto power_above = [](double x) {
  return power_below(x) == std::abs(x) ? x : 2 * power_below(x);
};

Status run_cast(const KernelCall& call) {
  const ElementType from = call.input(0).element;
  const ElementType to = call.output().element;
  const Overflow overflow = overflow_of(call.attributes);
  if (to == f8e8m0) {
    if (const auto way = call.attributes.choice<Rounding>("rounding"); way != Rounding::nearest) {
      const RowFunction round =
          way == Rounding::up ? each<double, power_above> : each<double, power_below>;
      return RowMap{.function = round, .types = {f64, {f64}}, .overflow = overflow}.apply(call);
    }
  }
  if (from == f32 && is_integer(to)) {
    const auto truncate = [&](const Row& row) {
      truncate_row(call.context.cpu, row.operand<float>(0), to, row.result, row.count);
    };
    return RowMap{truncate, {to, {from}}}.apply(call);
  }
  const auto convert = [=](const Row& row) {
    convert_row(from, row.operands[0], to, row.result, row.count, overflow);
  };
  return RowMap{convert, {to, {from}}}.apply(call);
}

/// Checks the scale, or the zero point, against x.
void require_parameters(ShapeRule& rule, const Sizes& x, const Sizes& parameters) {
  const Condition single = equal(product(parameters), 1);
  if (single.holds()) return;
  const int64_t block = rule.attributes().integer("block");
  const int64_t axis = rule.attributes().integer("axis");
  const int64_t rank = std::ssize(x);
  Condition fits = false;
  if (-rank <= axis && axis < rank) {
    const size_t index = axis < 0 ? axis + rank : axis;
    Sizes needed = block > 0 ? x : Sizes{x[index]};
    if (block > 0) needed[index] = ceil_div(x[index], block);
    fits = needed.size() == parameters.size();
    for (size_t i = 0; i < needed.size() && !fits.fails(); ++i) {
      fits = fits & equal(needed[i], parameters[i]);
    }
  }
  rule.require(single | fits,
               "parameters of the shape {} do not suit {} along axis {} with the block size {}",
               {parameters, x, axis, block});
}

void quantization_shape(ShapeRule& rule, ElementType quantized) {
  rule.set_element(0, rule.attributes().choice<ElementType>("to"));
  require_number(rule, 0);
  require_real(rule, 1);
  rule.require(size_of(quantized) <= 4 && quantized != boolean, "{} is no quantized type",
               {quantized});
  if (rule.has(2)) {
    rule.require(rule.element(2) == quantized, "the zero point must be {}, not {}",
                 {quantized, rule.element(2)});
  }
  for (size_t operand = 1; operand <= 2 && rule.running(); ++operand) {
    if (!rule.has(operand) || !rule.has_rank(operand)) continue;
    const Sizes x = rule.shape(0);
    require_parameters(rule, x, rule.shape(operand));
  }
  rule.set_shape(0, rule.shape(0));
}

void quantize_shape(ShapeRule& rule) {
  quantization_shape(rule, rule.attributes().choice<ElementType>("to"));
}

void dequantize_shape(ShapeRule& rule) { quantization_shape(rule, rule.element(0)); }

Tensor part_of(const Tensor& tensor, int64_t first, const Shape& shape) {
  return {.element = tensor.element,
          .data = tensor.as<std::byte>() + first * tensor.element_size(),
          .shape = shape};
}

/// Maps x, its scale and its zero point, in views of them that broadcast.
Status map_with_parameters(const KernelCall& call, FunctionRef<void(const Row&)> function) {
  const RowMap map{.function = function,
                   .types = {f32, {f32, f32, f32}},
                   .overflow = overflow_of(call.attributes)};
  float zero = 0;
  const Tensor no_zero_point{.element = f32, .data = &zero};
  const Tensor& scale = call.input(1);
  const Tensor& zero_point = call.optional_input(2) != nullptr ? call.input(2) : no_zero_point;
  const auto apply = [&](int64_t first, const Shape& shape, int64_t parameter, const Shape& sizes) {
    const auto parameters = [&](const Tensor& all) {
      return all.count() == 1 ? part_of(all, 0, {}) : part_of(all, parameter, sizes);
    };
    const std::array views = {part_of(call.input(0), first, shape), parameters(scale),
                              parameters(zero_point)};
    map.apply(call.context, std::array{&views[0], &views[1], &views[2]},
              part_of(call.output(), first, shape));
  };
  if (scale.count() == 1 && zero_point.count() == 1) {
    apply(0, call.output().shape, 0, {});
    return {};
  }
  const AroundAxis axis(call.output().shape, call.attributes.integer("axis"));
  const int64_t block = std::min(call.attributes.integer("block"), axis.size);
  if (block <= 0) {
    apply(0, {axis.outer, axis.size, axis.inner}, 0, {axis.size, 1});
    return {};
  }
  const int64_t whole = axis.size / block;
  const int64_t rest = axis.size % block;
  for (int64_t outer = 0; outer < axis.outer; ++outer) {
    const int64_t first = outer * axis.size * axis.inner;
    const int64_t parameter = outer * (whole + (rest > 0 ? 1 : 0)) * axis.inner;
    apply(first, {whole, block, axis.inner}, parameter, {whole, 1, axis.inner});
    apply(first + whole * block * axis.inner, {rest, axis.inner}, parameter + whole * axis.inner,
          {axis.inner});
  }
  return {};
}

/// Rounds at most a chunk of floats to a narrower type's precision.
void round_to(ElementType type, float* values, int64_t count) {
  Chunk narrow;
  convert_row(f32, values, type, narrow.bytes, count);
  convert_row(type, narrow.bytes, f32, values, count);
}

/// Matches the usual case, which has microkernels: bytes, with one float32 scale for all.
std::optional<Int8Parameters> find_int8_parameters(const KernelCall& call, const Tensor& bytes) {
  const Tensor& scale = call.input(1);
  const Tensor* zero_point = call.optional_input(2);
  if ((bytes.element != u8 && bytes.element != i8) || scale.element != f32 || scale.count() != 1 ||
      (zero_point != nullptr && zero_point->count() != 1)) {
    return std::nullopt;
  }
  return Int8Parameters{*scale.as<const float>(),
                        zero_point != nullptr ? *zero_point->as<const uint8_t>() : uint8_t{0},
                        bytes.element == i8};
}

template <class From, class To>
Status map_bytes(const KernelCall& call, const Int8Parameters& scale,
                 void (*microkernel)(const From*, const Int8Parameters&, To*, int64_t)) {
  call.context.parallel_for(call.output().count(), streaming_grain(1),
                            [&](int64_t first, int64_t last, size_t) {
                              microkernel(call.input(0).as<const From>() + first, scale,
                                          call.output().as<To>() + first, last - first);
                            });
  return {};
}

Status run_quantize(const KernelCall& call) {
  if (const auto scale = find_int8_parameters(call, call.output());
      scale && call.input(0).element == f32) {
    return map_bytes(call, *scale, simd::quantize[call.context.cpu]);
  }
  const ElementType from = call.input(0).element;
  const ElementType to = call.output().element;
  const bool narrow_division = from == call.input(1).element && size_of(from) == 2;
  const float levels = std::ldexp(1.0F, info(to).bits);
  const float lowest = is_signed(to) ? -levels / 2 : 0;
  const float highest = lowest + levels - 1;
  return map_with_parameters(call, [=](const Row& row) {
    for (int64_t begin = 0; begin < row.count; begin += chunk_size) {
      const int64_t count = std::min(chunk_size, row.count - begin);
      const float* x = row.operand<float>(0) + begin;
      const float* scale = row.operand<float>(1) + begin;
      const float* zero = row.operand<float>(2) + begin;
      float* y = row.results<float>() + begin;
      for (int64_t i = 0; i < count; ++i) y[i] = x[i] / scale[i];
      if (narrow_division) round_to(from, y, count);
      if (is_real(to)) {
        for (int64_t i = 0; i < count; ++i) y[i] = zero[i] == 0 ? y[i] : y[i] + zero[i];
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        y[i] = std::min(std::max(lowest, rounded(y[i]) + zero[i]), highest);
      }
    }
  });
}

Status run_dequantize(const KernelCall& call) {
  const CpuFeatures cpu = call.context.cpu;
  const ElementType to = call.output().element;
  if (const auto scale = find_int8_parameters(call, call.input(0))) {
    if (to == f32) return map_bytes(call, *scale, simd::dequantize[cpu]);
    const auto to_integers = [&](const Row& row) {
      std::array<float, chunk_size> values;
      for (int64_t first = 0; first < row.count; first += chunk_size) {
        const int64_t count = std::min(chunk_size, row.count - first);
        simd::dequantize[cpu](row.operand<uint8_t>(0) + first, *scale, values.data(), count);
        truncate_row(cpu, values.data(), i32, row.results<int32_t>() + first, count);
      }
    };
    if (to == i32) return RowMap{to_integers, {i32, {call.input(0).element}}}.apply(call);
  }
  return map_with_parameters(call, [](const Row& row) {
    const float* x = row.operand<float>(0);
    const float* scale = row.operand<float>(1);
    const float* zero = row.operand<float>(2);
    auto* y = row.results<float>();
    for (int64_t i = 0; i < row.count; ++i) y[i] = (x[i] - zero[i]) * scale[i];
  });
}

}  // namespace

const Kernel kernels::cast{cast_shape, run_cast};
const Kernel kernels::quantize{quantize_shape, run_quantize};
const Kernel kernels::dequantize{dequantize_shape, run_dequantize};

}  // namespace pith::runtime
