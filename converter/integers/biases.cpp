#include "converter/integers/biases.h"

#include <algorithm>
#include <cmath>

#include "converter/integers/channel_groups.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

std::vector<double> bias_of(const Node& product) {
  const Value* bias = product.optional_input(2);
  return bias != nullptr ? bias->constant()->reals()
                         : std::vector<double>(product.input(1).constant()->shape()[0]);
}

/// Returns the share of a convolution's taps that meet the input at an average position. The others
/// meet padding, or the gaps between a transposed convolution's strides.
double share_of_taps(const Node& product) {
  const Shape& weights = product.input(1).constant()->shape();
  const Type& x = product.input(0).type;
  const auto strides = product.attributes().integers("strides");
  const auto pads = product.attributes().integers("pads");
  double share = 1;
  for (size_t axis = 0; axis + 2 < weights.size(); ++axis) {
    const auto stride = static_cast<double>(strides.empty() ? 1 : strides[axis]);
    if (product.op() == Op::conv_transpose) {
      share /= stride;
    } else if (const auto size = x.ranked() ? x.size(axis + 1).constant() : std::nullopt;
               size > 0 && !pads.empty() && stride == 1) {
      const auto missed = static_cast<double>(pads[axis] * (pads[axis] + 1));
      share *= std::max(1 - missed / static_cast<double>(*size * weights[axis + 1]), 0.0);
    }
  }
  return share;
}

/// Returns each row's sum over an input that is at its means.
std::vector<double> sums_at(const Constant& weights, int64_t groups, std::span<const float> means) {
  std::vector<double> sums(weights.shape()[0]);
  for_all_weights(weights, groups, [&](double weight, int64_t to, int64_t from) {
    sums[to] += weight * means[from];
  });
  return sums;
}

}  // namespace

std::vector<float> least_weight_scales(const Node& product, float input_scale) {
  // A row of zeros needs some scale too, and its sums a step that is a normal float.
  constexpr double least_bias = 0x1p-40;
  std::vector<float> scales;
  for (const double bias : bias_of(product)) {
    scales.push_back(
        static_cast<float>(std::max(std::abs(bias), least_bias) * 0x1p-29 / input_scale));
  }
  return scales;
}

void correct_bias(Node& product, const Constant& exact_weights, std::span<const float> means,
                  float input_scale) {
  const Constant& weights = *product.input(1).constant();
  if (!has_bytes_per_channel(weights)) return;
  std::vector<double> bias = bias_of(product);
  if (!means.empty() && exact_weights.quantization() == nullptr) {
    const std::vector<double> exact = sums_at(exact_weights, groups_of(product), means);
    const std::vector<double> rounded = sums_at(weights, groups_of(product), means);
    const double share = share_of_taps(product);
    for (size_t row = 0; row < bias.size(); ++row) bias[row] += share * (exact[row] - rounded[row]);
  }
  const Quantization& integers = *weights.quantization();
  const std::vector<double> scales = integers.scales.reals();
  for (size_t row = 0; input_scale > 0 && row < bias.size(); ++row) {
    const double step = input_scale * scales[row / integers.block[0]];
    if (step != 0) bias[row] = std::round(bias[row] / step) * step;
  }
  const Value* old = product.optional_input(2);
  if (old == nullptr && std::ranges::count(bias, 0.0) == std::ssize(bias)) return;
  Value& corrected =
      product.module().constant(Constant::of_reals(ElementType::f32, {std::ssize(bias)}, bias));
  if (old != nullptr) corrected.name = old->name;
  Values operands = product.inputs();
  operands.resize(std::max<size_t>(operands.size(), 3));
  operands[2] = &corrected;
  product.set_inputs(operands);
}

}  // namespace pith
