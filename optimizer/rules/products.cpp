#include "optimizer/rules/products.h"

#include "optimizer/ir/formula.h"

namespace pith {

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
