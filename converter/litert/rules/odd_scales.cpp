#include "converter/litert/rules/odd_scales.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>

#include "optimizer/ir/quantization.h"

namespace pith::litert {
namespace {

/// Whether the scale of a `quantize` or `dequantize` is a constant with such an element.
bool has_scale(const Node& node, bool (*is_odd)(double)) {
  const Constant* scales = node.input(1).constant();
  return scales != nullptr && std::ranges::any_of(scales->reals(), is_odd);
}

bool is_not_finite(double scale) { return !std::isfinite(scale); }
bool is_zero(double scale) { return scale == 0; }
bool is_subnormal(double scale) { return scale != 0 && std::abs(scale) < FLT_MIN; }

/// Whether these are weights that a `dequantize` with an infinite scale has been folded into.
bool are_infinite_weights(const Value* x) {
  const Constant* weights = x != nullptr ? x->constant() : nullptr;
  return weights != nullptr && weights->quantization() != nullptr &&
         std::ranges::any_of(weights->quantization()->scales.reals(), is_not_finite);
}

/// A maximum would not do, since XNNPACK's may keep NaN.
Formula lowest_for_nan(const Formula& x) { return where(x > -FLT_MAX, x, -FLT_MAX); }

bool rounds_to_integers(const Node& node) {
  return node.op() == Op::quantize && is_integer(node.output().element());
}

}  // namespace

Formula steps_of(const Node& quantize, const Formula& x, const Formula& scale) {
  // LiteRT takes subnormal operands for 0.
  constexpr double lift = 0x1p24;
  const Formula steps = has_scale(quantize, is_subnormal) ? x * lift / (scale * lift) : x / scale;
  const bool makes_nan = has_scale(quantize, is_not_finite) || has_scale(quantize, is_zero);
  return makes_nan && rounds_to_integers(quantize) ? lowest_for_nan(steps) : steps;
}

void guard_quantized_nans(Module& module) {
  std::set<const Value*> suspects;
  walk(module.body(), [&](Node& node) {
    const auto is_suspect = [&](const Value* x) {
      return suspects.contains(x) || are_infinite_weights(x);
    };
    const bool is_source = node.op() == Op::dequantize && has_scale(node, is_not_finite);
    if (!is_source && std::ranges::none_of(node.inputs(), is_suspect)) return;
    if (rounds_to_integers(node) && node.input(0).element() == ElementType::f32) {
      Builder builder(node);
      Value& guarded = lowest_for_nan(Formula(builder, node.input(0)));
      node.set_input(0, &guarded);
    }
    for (const Value* y : node.outputs()) {
      if (is_real(y->element())) suspects.insert(y);
    }
  });
}

}  // namespace pith::litert
