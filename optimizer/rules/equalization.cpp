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
#include "optimizer/rules/narrowing.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

/// Whether some of the value comes from an input by a few steps that keep channels apart.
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
      if (computes || operand->element() == found[next]->element()) found.push_back(operand);
    }
  }
  return false;
}

/// Returns the largest part of a row's peak that each input channel's weights come to.
std::vector<float> shares_of_peak(const Constant& weights, int64_t groups) {
  std::vector<float> shares(weights.shape().back() * groups);
  std::vector<float> row(weights.count() / weights.shape()[0]);
  for (int64_t first = 0; first < weights.count(); first += std::ssize(row)) {
    float peak = 0;
    for_each_weight(weights, groups, first, row, [&](float weight, int64_t, int64_t) {
      peak = std::max(peak, std::abs(weight));
    });
    if (peak == 0) continue;
    for_each_weight(weights, groups, first, row, [&](float weight, int64_t, int64_t input) {
      shares[input] = std::max(shares[input], std::abs(weight) / peak);
    });
  }
  return shares;
}

/// Returns the least power of two that is no less than the share, or 1 for a channel that training
/// has put out of use.
float unit_for(float share) {
  constexpr float least_in_use = 0x1p-40F;
  return share < least_in_use ? 1 : std::ldexp(1.0F, -std::ilogb(1 / share));
}

// product(x, W) -> product(x * c, W / c), with powers of two, which round nothing
bool equalize_inputs(Node& product, Rewriter& rewriter) {
  constexpr float loses_four_bits = 1.0F / 16;
  const Constant* weights = own_weights(product);
  Module& module = product.module();
  if (weights == nullptr || weights->element() != ElementType::f32 ||
      weights->quantization() != nullptr || !are_narrow(*weights, module) ||
      !is_near_input(product.input(0))) {
    return false;
  }
  const int64_t groups = groups_of(product);
  std::vector<float> units = shares_of_peak(*weights, groups);
  std::ranges::transform(units, units.begin(), unit_for);
  if (std::ranges::min(units) > loses_four_bits ||
      !module.fold_budget.spend(FoldBudget::of_bias(std::ssize(units)))) {
    return false;
  }
  Value& factors = module.constant(Constant::of<float>({std::ssize(units)}, units));
  Value& x = rewriter.emit(Op::mul, {product.input(0), factors});
  for (float& unit : units) unit = 1 / unit;
  Value& even = module.constant(scaled_columns(*weights, groups, std::move(units)));
  even.name = product.input(1).name;
  rewriter.replace(
      product,
      rewriter.emit(product.op(), {x, even, product.optional_input(2), product.optional_input(3)},
                    product.attributes()));
  return true;
}

}  // namespace

std::vector<Rule> equalization_rules() {
  return {{"equalize-inputs",
           "product(x, W) -> product(x * c, W / c), for narrow weights that read an input",
           Phase::finish, Tier::exact, Goal::size, Roots::with(trait::epilogue), equalize_inputs}};
}

}  // namespace pith
