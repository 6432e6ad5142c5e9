#include "optimizer/rules/products.h"

#include <algorithm>

#include "optimizer/ir/formula.h"

namespace pith {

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
