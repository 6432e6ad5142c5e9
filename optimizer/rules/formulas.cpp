#include "optimizer/rules/formulas.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// No formula that we look for is deeper, and the bound keeps matching linear in the graph.
constexpr int most_steps = 6;

/// Returns what one node does to its only operand that is not a number.
std::optional<Affine> affine_step(const Node& node) {
  const Op op = node.op();
  if (op == Op::neg) return Affine{&node.input(0), -1};
  if (op != Op::add && op != Op::sub && op != Op::mul && op != Op::div) return std::nullopt;
  if (const auto number = number_operand(node, 1)) {
    if (op == Op::add || op == Op::sub) {
      return Affine{&node.input(0), 1, op == Op::add ? *number : -*number};
    }
    if (*number == 0) return std::nullopt;
    return Affine{&node.input(0), op == Op::mul ? *number : 1 / *number};
  }
  const auto number = number_operand(node, 0);
  if (!number || op == Op::div || (op == Op::mul && *number == 0)) return std::nullopt;
  if (op == Op::mul) return Affine{&node.input(1), *number};
  return Affine{&node.input(1), op == Op::add ? 1.0 : -1.0, *number};
}

/// Returns the same, if all that the node does is to multiply by a number.
std::optional<Affine> scaling_step(const Node& node) {
  return node.op() == Op::add || node.op() == Op::sub ? std::nullopt : affine_step(node);
}

std::optional<Cubic> times(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  Cubic result{};
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t j = 0; j < result.size(); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += term;
    }
  }
  return result;
}

std::optional<Cubic> as_cubic(const Value& value, const Value& x, int steps) {
  if (&value == &x) return Cubic{0, 1};
  const Node* node = value.producer();
  if (node == nullptr || steps == 0 || !node->has(trait::elementwise)) return std::nullopt;
  const auto operand = [&](size_t index) { return as_cubic(node->input(index), x, steps - 1); };
  if (const auto step = affine_step(*node)) {
    auto result = times(as_cubic(*step->x, x, steps - 1), Cubic{step->factor});
    if (result) (*result)[0] += step->offset;
    return result;
  }
  if (node->op() == Op::mul) return times(operand(0), operand(1));
  if (node->op() == Op::pow && number_operand(*node, 1) == 2) return times(operand(0), operand(0));
  if (node->op() == Op::pow && number_operand(*node, 1) == 3) {
    return times(operand(0), times(operand(0), operand(0)));
  }
  if (node->op() != Op::add) return std::nullopt;
  auto sum = operand(0);
  const auto other = operand(1);
  if (!sum || !other) return std::nullopt;
  std::ranges::transform(*sum, *other, sum->begin(), std::plus());
  return sum;
}

bool is_product(const Node& node) {
  return node.op() == Op::mul || node.op() == Op::div || node.op() == Op::neg ||
         node.op() == Op::reciprocal;
}

void gather_factors(Product& product, const Node& node, int steps) {
  const auto take = [&](Value& factor) {
    const Node* inner = factor.producer();
    if (steps > 0 && inner != nullptr && factor.uses().size() == 1 && is_product(*inner)) {
      gather_factors(product, *inner, steps - 1);
    } else {
      product.factors.push_back(&factor);
    }
  };
  if (const auto step = scaling_step(node)) {
    product.coefficient *= step->factor;
    take(*step->x);
  } else if (node.op() == Op::mul) {
    take(node.input(0));
    take(node.input(1));
  } else {
    if (node.op() == Op::div && number_operand(node, 0) != 1) take(node.input(0));
    product.divisors.push_back(node.inputs().back());
  }
}

}  // namespace

bool is_rounded(double number, double wanted) {
  return std::abs(number - wanted) <= FLT_EPSILON * std::abs(wanted);
}

std::optional<double> number_operand(const Node& node, size_t index) {
  const Value& operand = node.input(index);
  const Constant* constant = operand.constant();
  if (constant == nullptr || constant->count() != 1 || !std::isfinite(constant->real(0))) return {};
  const auto keeps_shape = [&](const Value* other) {
    return other != &operand && is_shape_neutral(operand, *other);
  };
  if (std::ranges::none_of(node.inputs(), keeps_shape)) return std::nullopt;
  return constant->real(0);
}

Node* activation_of(const Value& value, Activation function) {
  Node* node = value.producer(Op::activation);
  return node != nullptr && node->attributes().choice<Activation>("activation") == function
             ? node
             : nullptr;
}

Affine Affine::of(Value& value) {
  Affine whole{&value};
  for (int steps = 0; steps < most_steps && whole.x->producer() != nullptr; ++steps) {
    const std::optional<Affine> step = affine_step(*whole.x->producer());
    if (!step) break;
    whole = {step->x, whole.factor * step->factor, whole.factor * step->offset + whole.offset};
  }
  return whole;
}

std::optional<Cubic> as_cubic(const Value& value, const Value& x) {
  return as_cubic(value, x, most_steps);
}

std::optional<Product> Product::of(const Node& root) {
  if (!is_product(root) || root.output().element() != ElementType::f32) return std::nullopt;
  const Node* user = root.output().only_user();
  if (user != nullptr && is_product(*user) && scaling_step(*user)) return std::nullopt;
  Product product;
  gather_factors(product, root, most_steps);
  if (!std::isnormal(static_cast<float>(product.coefficient))) return std::nullopt;
  return product;
}

bool Product::remove(const Value& factor) {
  const auto place = std::ranges::find(factors, &factor);
  if (place == factors.end()) return false;
  factors.erase(place);
  return true;
}

Value& Product::emit(Builder& builder, Value& first) const {
  Value* result = &first;
  if (!is_rounded(coefficient, 1)) {
    result = &builder.emit(Op::mul, {result, builder.scalar(ElementType::f32, coefficient)});
  }
  for (Value* factor : factors) result = &builder.emit(Op::mul, {result, factor});
  for (Value* divisor : divisors) result = &builder.emit(Op::div, {result, divisor});
  return *result;
}

}  // namespace pith
