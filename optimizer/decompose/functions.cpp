// Elementwise functions in terms of commoner ones.
#include <cmath>
#include <numbers>

#include "optimizer/decompose/decompositions.h"

namespace pith {
namespace {

using enum ElementType;

/// The coefficients run from the constant one up.
Formula polynomial(const Formula& x, const std::vector<double>& coefficients) {
  Formula sum = coefficients.back();
  for (size_t power = coefficients.size() - 1; power-- > 0;) sum = x * sum + coefficients[power];
  return sum;
}

Formula magnitude(const Formula& x) { return x.apply(Op::abs); }

/// Uses Taylor's series near 0, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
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

/// Works by squaring. The exponent must be above 0.
Formula power(const Formula& x, int64_t exponent) {
  if (exponent == 1) return x;
  const Formula root = power(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

}  // namespace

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

Results expand_remainder(const Match& match) {
  if (match.x().element != f32) return {};
  const Formula rest = magnitude(match[0]).apply(Op::mod, {magnitude(match[1])});
  return {where(match[0] < 0, -rest, rest)};
}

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

}  // namespace pith
