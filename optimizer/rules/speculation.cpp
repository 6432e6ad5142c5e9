#include "optimizer/rules/speculation.h"

#include <algorithm>

#include "optimizer/errors/error.h"
#include "optimizer/ir/inference.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Whether one operand has the result's shape, and the others surely broadcast to it.
bool surely_broadcasts(const Node& node) {
  const auto holds_all = [&](const Value* widest) {
    return std::ranges::all_of(
        node.inputs(), [&](const Value* other) { return is_shape_neutral(*other, *widest); });
  };
  const size_t candidates = node.op() == Op::prelu ? 1 : node.inputs().size();
  return std::ranges::any_of(node.inputs().first(candidates), holds_all);
}

bool has_safe_divisor(const Node& node) {
  if (!node.has(trait::checks_integers) || is_real(node.input(0).element())) return true;
  const auto divisors = constant_integers(&node.input(1));
  return divisors && std::ranges::count(*divisors, 0) == 0;
}

bool passes_shape_rule(const Node& node) {
  try {
    return std::ranges::equal(infer(node), node.outputs(), compatible, &Inferred::type,
                              &Value::type);
  } catch (const TypeError&) {
    return false;
  }
}

/// Where shapes are fixed, the shape rule has passed all that the device would check of them.
bool is_harmless(const Node& node) {
  constexpr int unproved = trait::impure | trait::dynamic | trait::container;
  if (!node.regions().empty() || (info(node.op()).traits & unproved) != 0) return false;
  if (node.has(trait::elementwise)) {
    return has_safe_divisor(node) && (has_fixed_shapes(node) || surely_broadcasts(node));
  }
  if (node.op() == Op::shape) return true;
  if (node.op() == Op::transpose) return node.input(0).type.ranked();
  if (node.op() == Op::matmul || node.op() == Op::concat || node.has(trait::epilogue)) {
    return has_fixed_shapes(node);
  }
  const bool rearranges = node.has(trait::moves) && !node.has(trait::checks_integers);
  return (rearranges || node.has(trait::reduction)) && has_fixed_shapes(node) &&
         has_constant_operands(node, 1);
}

}  // namespace

bool cannot_fail(const Node& node) { return is_harmless(node) && passes_shape_rule(node); }

}  // namespace pith
