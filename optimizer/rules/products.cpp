#include "optimizer/rules/products.h"

#include <algorithm>
#include <cmath>

#include "optimizer/ir/formula.h"

namespace pith {
namespace {

/// The largest magnitude in a row or a column, before and after a scaling.
struct Peak {
  void add(float weight, float factor) {
    before = std::max(before, std::abs(weight));
    after = std::max(after, std::abs(weight * factor));
  }

  /// Whether it neither nears overflow, nor loses more than a bit among the subnormals.
  bool suits_halves() const {
    const auto resolution = [](float peak) { return std::clamp(peak, 0x1p-25F, 0x1p-11F); };
    return after <= std::max(before, 0x1p14F) &&
           (after == 0 || 2 * resolution(after) >= resolution(before));
  }

  float before = 0;
  float after = 0;
};

bool suits_halves(const Constant& weights, std::span<const float> factors) {
  std::vector<float> row(weights.count() / weights.shape()[0]);
  std::vector<Peak> columns(weights.shape().back());
  for (int64_t first = 0; const float factor : factors) {
    weights.read(first, std::ssize(row), row.data());
    first += std::ssize(row);
    Peak whole;
    for (size_t index = 0; index < row.size(); ++index) {
      whole.add(row[index], factor);
      columns[index % columns.size()].add(row[index], factor);
    }
    if (!whole.suits_halves()) return false;
  }
  return std::ranges::all_of(columns, &Peak::suits_halves);
}

Narrowing narrowing_of(const Constant& weights, const Module& module) {
  if (weights.quantization() != nullptr) return Narrowing::to_integers;
  return module.narrowing ? module.narrowing(weights.shape()) : Narrowing::none;
}

}  // namespace

bool are_narrow(const Constant& weights, const Module& module) {
  return narrowing_of(weights, module) != Narrowing::none;
}

bool can_scale_rows(const Constant& weights, std::span<const float> factors, const Module& module) {
  return narrowing_of(weights, module) != Narrowing::to_halves || suits_halves(weights, factors);
}

int64_t groups_of(const Node& product) {
  return std::max<int64_t>(product.attributes().integer("groups"), 1);
}

Constant scaled_columns(const Constant& weights, int64_t groups, std::vector<float> factors) {
  const auto recipe = [weights, groups, factors = std::move(factors)](int64_t first, int64_t count,
                                                                      void* destination) {
    for_each_weight(weights, groups, first, std::span(static_cast<float*>(destination), count),
                    [&](float& weight, int64_t, int64_t input) { weight *= factors[input]; });
  };
  return Constant::derived(ElementType::f32, weights.shape(), recipe);
}

Value& emit_epilogue(Builder& builder, Value& sums, const Node& product) {
  Formula result(builder, sums);
  for (Value* term : {product.optional_input(2), product.optional_input(3)}) {
    if (term != nullptr) result = result + result.with(*term);
  }
  const Attributes& attributes = product.attributes();
  const auto activation = attributes.choice<Activation>("activation");
  if (activation == Activation::none) return result;
  return result.activate(activation, attributes.real("alpha"), attributes.real("beta"));
}

}  // namespace pith
