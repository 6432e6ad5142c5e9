// Evens out the input channels of weights that are to be narrow.
//
// A layer that reads a model's inputs makes up for their units: the weights of a feature that comes
// in thousands are a thousand times smaller than the others, and would round to zero. The units may
// have been folded in by the exporter, or by our own folding of `W / s`, or learned. Deeper in a
// network, small weights are those of channels that matter little, and no step is spent on them.
#include <algorithm>
#include <cmath>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

/// Whether some of the value comes from an input with no product or norm between, so that it may
/// still be in that input's units.
bool is_near_input(const Value& value) {
  constexpr size_t most_values = 256;
  std::vector<const Value*> found = {&value};
  for (size_t next = 0; next < std::min(found.size(), most_values); ++next) {
    const Node* node = found[next]->producer();
    if (node == nullptr) return true;
    const bool computes = node->has(trait::elementwise);
    if (!computes && !node->has(trait::view) && !node->has(trait::moves) &&
        !node->has(trait::reduction)) {
      continue;
    }
    for (const Value* operand : node->inputs()) {
      if (operand == nullptr || operand->constant() != nullptr) continue;
      // A mask has no units.
      if (operand->element() == ElementType::boolean) continue;
      if (computes || operand->element() == found[next]->element()) found.push_back(operand);
    }
  }
  return false;
}

/// Returns the largest magnitude in each row, or that of the median row if that is larger. So a row
/// of an unused unit, or one that happens to lack the largest feature, does not hide the others'
/// pattern. Few rows show no pattern, and each keeps its own.
std::vector<float> row_ranges(const Constant& weights, std::span<float> row) {
  constexpr size_t fewest_telling = 16;
  std::vector<float> peaks;
  for (int64_t first = 0; first < weights.count(); first += std::ssize(row)) {
    weights.read(first, std::ssize(row), row.data());
    float& peak = peaks.emplace_back(0);
    for (const float weight : row) peak = std::max(peak, std::abs(weight));
  }
  std::vector<float> sorted = peaks;
  std::ranges::sort(sorted, std::greater());
  const float median =
      sorted[std::min(std::max(peaks.size() / 2, fewest_telling), peaks.size() - 1)];
  for (float& peak : peaks) peak = std::max(peak, median);
  return peaks;
}

/// Returns the largest part of a row's range that each input channel's weights come to.
std::vector<float> shares_of_range(const Constant& weights, int64_t groups) {
  std::vector<float> shares(weights.shape().back() * groups);
  std::vector<float> row(weights.count() / weights.shape()[0]);
  const std::vector<float> ranges = row_ranges(weights, row);
  const auto note = [&](float weight, int64_t output, int64_t input) {
    if (weight != 0) shares[input] = std::max(shares[input], std::abs(weight) / ranges[output]);
  };
  for (int64_t first = 0; first < weights.count(); first += std::ssize(row)) {
    for_each_weight(weights, groups, first, row, note);
  }
  return shares;
}

/// Returns the least power of two that is no less than the share, or 1 for a channel that training
/// has put out of use.
float unit_for(float share) {
  constexpr float least_in_use = 0x1p-40F;
  return share < least_in_use ? 1 : std::ldexp(1.0F, -std::ilogb(1 / share));
}

// layer(x, W) -> layer(x * c, W / c), with powers of two, which change no digits
bool equalize_inputs(Node& layer, Rewriter& rewriter) {
  constexpr float loses_four_bits = 1.0F / 16;
  const Constant* weights = layer.input(1).constant();
  Module& module = layer.module();
  if (weights == nullptr || weights->element() != ElementType::f32 || weights->count() == 0 ||
      weights->shape().back() == 1 || weights->quantization() != nullptr ||
      !are_narrow(*weights, module) || !is_near_input(layer.input(0))) {
    return false;
  }
  const int64_t groups = groups_of(layer);
  std::vector<float> units = shares_of_range(*weights, groups);
  std::ranges::transform(units, units.begin(), unit_for);
  if (std::ranges::min(units) > loses_four_bits ||
      !module.fold_budget.spend(FoldBudget::of_bias(std::ssize(units)))) {
    return false;
  }
  Value& factors = module.constant(Constant::of<float>({std::ssize(units)}, units));
  layer.set_input(0, &rewriter.emit(Op::mul, {layer.input(0), factors}));
  for (float& unit : units) unit = 1 / unit;
  Value& even = module.constant(scaled_columns(*weights, groups, std::move(units)));
  even.name = layer.input(1).name;
  layer.set_input(1, &even);
  return true;
}

}  // namespace

std::vector<Rule> equalization_rules() {
  return {rule("equalize-inputs",
               "layer(x, W) -> layer(x * c, W / c), for narrow weights that read an input",
               {Op::dense, Op::conv, Op::conv_transpose, Op::lstm, Op::gru}, equalize_inputs,
               Phase::finish)};
}

}  // namespace pith
