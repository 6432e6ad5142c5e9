// Elementwise functions that LiteRT lacks, in terms of those that it has.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "optimizer/decompose/match.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// The coefficients are from the constant one up.
Formula polynomial(const Formula& x, const std::vector<double>& coefficients) {
  Formula sum = coefficients.back();
  for (size_t power = coefficients.size() - 1; power-- > 0;) sum = x * sum + coefficients[power];
  return sum;
}

Formula magnitude(const Formula& x) { return x.apply(Op::abs); }

Formula clamp(const Formula& x, float low, float high) {
  const Formula above = low == 0           ? x.activate(Activation::relu)
                        : low == -INFINITY ? x
                                           : maximum(x, low);
  return high == INFINITY ? above : minimum(above, high);
}

/// The second term makes up for the rounding of 1 + u.
Formula log_of_one_plus(const Formula& u) {
  const Formula w = u + 1;
  return w.apply(Op::log) + (u - (w - 1)) / w;
}

bool is_activation(const Node* node, Activation function) {
  return node != nullptr && node->op() == Op::activation &&
         node->attributes().choice<Activation>("activation") == function;
}

/// The heart of Mish. XNNPACK's tanh loses digits near 0, where this must not.
bool is_softplus_for_tanh(const Node* node) {
  return is_activation(node, Activation::softplus) &&
         is_activation(node->output().only_user(), Activation::tanh);
}

// activation(x) -> its formula
Results expand_activation(const Match& match) {
  const Formula x = match[0];
  if (x.element() != f32 || is_softplus_for_tanh(&match.node)) return {};
  if (const Node* softplus = x.value().producer(); is_softplus_for_tanh(softplus)) {
    const Formula growth = minimum(x.with(softplus->input(0)), 20).apply(Op::exp);
    const Formula excess = growth * (growth + 2);
    return {excess / (excess + 2)};
  }
  if (activation_builtin(match.attributes)) return {};
  const float alpha = match.attributes.real("alpha");
  const float beta = match.attributes.real("beta");
  switch (match.attributes.choice<Activation>("activation")) {
    case Activation::none: return {x};
    case Activation::clamp: return {clamp(x, alpha, beta)};
    case Activation::hard_sigmoid: return {clamp(x * alpha + beta, 0, 1)};
    case Activation::silu: return {x * x.activate(Activation::sigmoid)};
    case Activation::softplus:
      return {x.activate(Activation::relu) + log_of_one_plus((-magnitude(x)).apply(Op::exp))};
    case Activation::elu:
      return {x.activate(Activation::relu) + minimum(x, 0).activate(Activation::elu, 1) * alpha};
    default: return {};
  }
}

/// Taylor's series near 0, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
Formula error_function(const Formula& x) {
  const Formula square = x * x;
  const Formula small = x *
                        polynomial(square, {1, -1. / 3, 1. / 10, -1. / 42, 1. / 216, -1. / 1320}) *
                        (2 * std::numbers::inv_sqrtpi);
  const Formula t = 1 / (magnitude(x) * 0.3275911 + 1);
  const Formula tail =
      t * polynomial(t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  return where(square < 0.25, small, x.apply(Op::sign) * (1 - tail * (-square).apply(Op::exp)));
}

/// Halving the angle three times leaves a tangent below 0.2, where Taylor's series is short.
Formula arc_tangent(const Formula& x) {
  Formula t = clamped(x, -0x1p40, 0x1p40);
  for (int halving = 0; halving < 3; ++halving) t = t / ((t * t + 1).apply(Op::sqrt) + 1);
  return t * polynomial(t * t, {8, -8. / 3, 8. / 5, -8. / 7, 8. / 9});
}

Formula hyperbolic_cosine(const Formula& x) {
  const Formula root = (magnitude(x) * 0.5).apply(Op::exp);
  return root * 0.5 * root + 0.5 / root / root;
}

// erf(x), atan(x), ... -> a formula
Results expand_function(const Match& match) {
  const Formula x = match[0];
  if (x.element() != f32) return {};
  switch (match.node.op()) {
    case Op::reciprocal: return {1 / x};
    case Op::erf: return {error_function(x)};
    case Op::atan: return {arc_tangent(x)};
    case Op::asin: return {arc_tangent(x / (((1 - x) * (x + 1)).apply(Op::sqrt) + 1)) * 2};
    case Op::cosh: return {hyperbolic_cosine(x)};
    case Op::sinh: return {hyperbolic_cosine(x) * x.activate(Activation::tanh)};
    default: return {equals(x, x).apply(Op::not_)};
  }
}

// rem(a, b) -> mod(|a|, |b|), with the sign of a
Results expand_remainder(const Match& match) {
  const Formula rest = magnitude(match[0]).apply(Op::mod, {magnitude(match[1])});
  return {where(match[0] < 0, -rest, rest)};
}

/// By squaring, for an exponent above 0.
Formula power(const Formula& x, int64_t exponent) {
  if (exponent == 1) return x;
  const Formula root = power(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

// pow(x, n) -> x * x * ..., or pow(x, cast(n))
Results expand_power(const Match& match) {
  const Formula x = match[0];
  const std::optional<Constant> splat = splat_of(match[1]);
  const double exponent = splat && is_shape_neutral(match[1], x) ? splat->real(0) : 0;
  const double most = is_real(x.element()) ? 4 : 64;
  if (exponent >= 1 && exponent <= most && exponent == std::floor(exponent)) {
    return {power(x, static_cast<int64_t>(exponent))};
  }
  if (x.element() != f32 || match[1].element() == f32) return {};
  return {x.apply(Op::pow, {match[1].cast(f32)})};
}

// abs(x), sign(x), not(x) or prelu(x, s) on integers -> comparisons and arithmetic
Results expand_on_integers(const Match& match) {
  const Formula x = match[0];
  if (x.element() != i32 && x.element() != i64) return {};
  switch (match.node.op()) {
    case Op::abs: return {maximum(x, -x)};
    case Op::sign: return {clamped(x, -1, 1)};
    case Op::not_: return {-1 - x};
    default: return {where(x < 0, x * match[1], x)};
  }
}

}  // namespace

std::vector<Rule> function_rules() {
  return {
      rule<expand_activation>("expand-activation", "activation(x) -> its formula",
                              {Op::activation}),
      rule<expand_function>(
          "expand-function", "erf(x), atan(x), ... -> a formula",
          {Op::reciprocal, Op::erf, Op::atan, Op::asin, Op::cosh, Op::sinh, Op::is_nan}),
      rule<expand_remainder>("expand-remainder", "rem(a, b) -> mod(|a|, |b|), with the sign of a",
                             {Op::rem}),
      rule<expand_power>("expand-power", "pow(x, n) -> x * x * ..., or pow(x, cast(n))", {Op::pow}),
      rule<expand_on_integers>("expand-on-integers",
                               "abs, sign, not or prelu on integers -> comparisons and arithmetic",
                               {Op::abs, Op::sign, Op::not_, Op::prelu}),
  };
}

}  // namespace pith::litert
