// Activation functions that exporters spell out.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "optimizer/ir/formula.h"
#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/formulas.h"

namespace pith {
namespace {

Value& activate(Builder& builder, Value& x, Activation function, float alpha = 0, float beta = 0) {
  return Formula(builder, x).activate(function, alpha, beta);
}

bool is_cubic(const Value& value, const Value& x, const Cubic& wanted) {
  const std::optional<Cubic> cubic = as_cubic(value, x);
  return cubic && std::ranges::equal(*cubic, wanted, is_rounded);
}

/// What x times a gate comes to: `multiple * function(x)`.
struct Gated {
  Activation function;
  double multiple;
};

using GateMatcher = std::optional<Gated> (*)(const Affine& gate, const Value& x);

std::optional<Gated> gelu_gate(const Affine& gate, const Value& x) {
  if (!is_rounded(gate.offset, gate.factor)) return std::nullopt;
  if (const Node* erf = gate.x->producer(Op::erf);
      erf != nullptr && is_cubic(erf->input(0), x, {0, 1 / std::numbers::sqrt2})) {
    return Gated{Activation::gelu, 2 * gate.factor};
  }
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (const Node* tanh = activation_of(*gate.x, Activation::tanh);
      tanh != nullptr && is_cubic(tanh->input(0), x, {0, slope, 0, slope * 0.044715})) {
    return Gated{Activation::gelu_tanh, 2 * gate.factor};
  }
  return std::nullopt;
}

std::optional<Gated> silu_gate(const Affine& gate, const Value& x) {
  const Node* sigmoid = activation_of(*gate.x, Activation::sigmoid);
  if (sigmoid == nullptr || gate.offset != 0 || &sigmoid->input(0) != &x) return std::nullopt;
  return Gated{Activation::silu, gate.factor};
}

std::optional<Gated> hard_swish_gate(const Affine& gate, const Value& x) {
  const Node* node = gate.x->producer(Op::activation);
  if (node == nullptr || gate.offset != 0) return std::nullopt;
  const double alpha = node->attributes().real("alpha");
  const double beta = node->attributes().real("beta");
  if (activation_of(*gate.x, Activation::hard_sigmoid) != nullptr && &node->input(0) == &x &&
      is_rounded(alpha, 1.0 / 6) && beta == 0.5) {
    return Gated{Activation::hard_swish, gate.factor};
  }
  if (activation_of(*gate.x, Activation::clamp) != nullptr && alpha == 0 && beta > 0 &&
      std::isfinite(beta) && is_cubic(node->input(0), x, {beta / 2, beta / 6})) {
    return Gated{Activation::hard_swish, gate.factor * beta};
  }
  return std::nullopt;
}

// x * gate(x) * rest -> activation(x) * rest
template <GateMatcher match>
bool fuse_gate(Node& root, Rewriter& rewriter) {
  std::optional<Product> product = Product::of(root);
  if (!product) return false;
  for (Value* factor : product->factors) {
    const Affine gate = Affine::of(*factor);
    for (Value* x : product->factors) {
      const std::optional<Gated> gated = match(gate, *x);
      if (!gated) continue;
      product->remove(*factor);
      product->remove(*x);
      product->coefficient *= gated->multiple;
      rewriter.replace(root, product->emit(rewriter, activate(rewriter, *x, gated->function)));
      return true;
    }
  }
  return false;
}

// 1 / (1 + exp(-x)) -> sigmoid(x)
bool fuse_sigmoid(Node& root, Rewriter& rewriter) {
  std::optional<Product> product = Product::of(root);
  if (!product || product->divisors.size() != 1) return false;
  const Affine divisor = Affine::of(*product->divisors[0]);
  const Node* exp = divisor.x->producer(Op::exp);
  if (exp == nullptr || divisor.factor != 1 || divisor.offset != 1) return false;
  const Affine power = Affine::of(exp->input(0));
  if (power.factor != -1 || power.offset != 0) return false;
  product->divisors.clear();
  Value& sigmoid = activate(rewriter, *power.x, Activation::sigmoid);
  rewriter.replace(root, product->emit(rewriter, sigmoid));
  return true;
}

// clamp(a * x + b, 0, c) / c -> hard_sigmoid(x)
bool fuse_hard_sigmoid(Node& root, Rewriter& rewriter) {
  const std::optional<Product> product = Product::of(root);
  if (!product || product->factors.size() != 1 || !product->divisors.empty()) return false;
  const Node* clamp = activation_of(*product->factors[0], Activation::clamp);
  if (clamp == nullptr || clamp->output().uses().size() != 1) return false;
  const double top = clamp->attributes().real("beta");
  if (clamp->attributes().real("alpha") != 0 || top <= 0 ||
      !is_rounded(top * product->coefficient, 1)) {
    return false;
  }
  const Affine line = Affine::of(clamp->input(0));
  // The graph may take a large mean from x before it scales, which a * x + b would round away.
  if (std::abs(line.offset) > 16 * top) return false;
  rewriter.replace(root, activate(rewriter, *line.x, Activation::hard_sigmoid, line.factor / top,
                                  line.offset / top));
  return true;
}

/// Returns the positive number that `value` is x times.
std::optional<double> slope_of(const Value& value, const Value& x) {
  const Node* mul = value.producer(Op::mul);
  if (mul == nullptr || x.element() != ElementType::f32) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const std::optional<double> slope = number_operand(*mul, side);
    if (&mul->input(1 - side) == &x && slope > 0) return slope;
  }
  return std::nullopt;
}

// max(x, a * x), or select(x < 0, a * x, x) -> leaky_relu(x)
bool fuse_leaky_relu(Node& root, Rewriter& rewriter) {
  const std::span<Value* const> choices = root.inputs().last(2);
  for (const size_t side : {0, 1}) {
    Value& x = *choices[side];
    const std::optional<double> slope = slope_of(*choices[1 - side], x);
    if (!slope || (root.op() == Op::max && *slope > 1)) continue;
    if (root.op() == Op::select) {
      // x is the first choice under 0 < x, and the second under x < 0.
      const Node* test = root.input(0).producer();
      const bool by_sign = test != nullptr &&
                           (test->op() == Op::less || test->op() == Op::less_equal) &&
                           &test->input(1 - side) == &x && number_operand(*test, side) == 0;
      if (!by_sign) continue;
    }
    rewriter.replace(root, activate(rewriter, x, Activation::leaky_relu, *slope));
    return true;
  }
  return false;
}

struct Clamp {
  static std::optional<Clamp> of(const Node* node) {
    if (node == nullptr || node->outputs().size() != 1) return std::nullopt;
    const Value& result = node->output();
    if (result.element() != ElementType::f32) return std::nullopt;
    if (activation_of(result, Activation::relu) != nullptr) return Clamp{&node->input(0), 0};
    if (activation_of(result, Activation::clamp) != nullptr) {
      const Attributes& bounds = node->attributes();
      const Clamp clamp{&node->input(0), bounds.real("alpha"), bounds.real("beta")};
      return clamp.low <= clamp.high ? std::optional(clamp) : std::nullopt;
    }
    if (node->op() != Op::min && node->op() != Op::max) return std::nullopt;
    for (const size_t side : {0, 1}) {
      const std::optional<double> bound = number_operand(*node, side);
      if (!bound) continue;
      Value* x = &node->input(1 - side);
      return node->op() == Op::max ? Clamp{x, *bound} : Clamp{x, -HUGE_VAL, *bound};
    }
    return std::nullopt;
  }

  Value* x;
  double low;
  double high = HUGE_VAL;
};

// min(max(x, a), b) -> clamp(x)
bool merge_clamps(Node& root, Rewriter& rewriter) {
  std::optional<Clamp> clamp = Clamp::of(&root);
  if (!clamp) return false;
  if (const std::optional<Clamp> inner = Clamp::of(clamp->x->producer())) {
    clamp = Clamp{inner->x, std::clamp(inner->low, clamp->low, clamp->high),
                  std::clamp(inner->high, clamp->low, clamp->high)};
  } else if (root.op() == Op::activation) {
    return false;
  }
  const bool is_relu = clamp->low == 0 && clamp->high == HUGE_VAL;
  rewriter.replace(
      root, is_relu ? activate(rewriter, *clamp->x, Activation::relu)
                    : activate(rewriter, *clamp->x, Activation::clamp, clamp->low, clamp->high));
  return true;
}

// pow(x, 2) -> x * x
bool square_by_product(Node& pow, Rewriter& rewriter) {
  Value& x = pow.input(0);
  if (!is_real(x.element()) || number_operand(pow, 1) != 2) return false;
  rewriter.replace(pow, rewriter.emit(Op::mul, {x, x}));
  return true;
}

}  // namespace

std::vector<Rule> activation_rules() {
  const Roots products{Op::mul, Op::div, Op::neg, Op::reciprocal};
  return {
      rule("fuse-gelu", "x * (1 + erf(x / sqrt(2))) / 2, or its tanh form -> gelu(x)", products,
           fuse_gate<gelu_gate>, Phase::fuse, Tier::rounding),
      rule("fuse-silu", "x * sigmoid(x) -> silu(x)", products, fuse_gate<silu_gate>, Phase::fuse,
           Tier::rounding),
      rule("fuse-hard-swish", "x * clamp(x + 3, 0, 6) / 6 -> hard_swish(x)", products,
           fuse_gate<hard_swish_gate>, Phase::fuse, Tier::rounding),
      rule("fuse-sigmoid", "1 / (1 + exp(-x)) -> sigmoid(x)", products, fuse_sigmoid, Phase::fuse,
           Tier::rounding),
      rule("fuse-hard-sigmoid", "clamp(a * x + b, 0, c) / c -> hard_sigmoid(x)", products,
           fuse_hard_sigmoid, Phase::fuse, Tier::rounding),
      rule("fuse-leaky-relu", "max(x, a * x), or select(x < 0, a * x, x) -> leaky_relu(x)",
           {Op::max, Op::select}, fuse_leaky_relu, Phase::fuse, Tier::rounding),
      rule("merge-clamps", "min(max(x, a), b) -> clamp(x)", {Op::min, Op::max, Op::activation},
           merge_clamps, Phase::simplify, Tier::signed_zero),
      rule("square-by-product", "pow(x, 2) -> x * x", {Op::pow}, square_by_product, Phase::simplify,
           Tier::rounding),
  };
}

}  // namespace pith
