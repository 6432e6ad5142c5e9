#include "converter/litert/rules/quotients.h"

#include <algorithm>
#include <cmath>

#include "optimizer/decompose/match.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Modulo b * t + 1, to divide by b is to multiply by -t. That gives the quotient itself where t
/// makes the modulus larger than the quotient's range, unless the product then overflows.
std::optional<Formula> by_modular_inverse(const Formula& multiple, int64_t b, Bounds dividend) {
  if (b < 2) return std::nullopt;
  const int64_t least = dividend.low >= 0 ? 0 : dividend.low / b - 1;
  const int64_t most = dividend.high / b;
  const double span = static_cast<double>(most) - static_cast<double>(least);
  const double t = std::floor(span / static_cast<double>(b)) + 2;
  if (t * t * static_cast<double>(b) > 0x1p62) return std::nullopt;
  const Formula modulus = multiple.with(multiple.builder().integer(b * std::llround(t) + 1));
  const auto offset = static_cast<double>(least);
  return (multiple.apply(Op::mod, {modulus}) * -t + -offset).apply(Op::mod, {modulus}) + offset;
}

/// A quotient of floats is right to 22 bits. Each such estimate leaves a smaller multiple, whose
/// value is exact even where the product wraps. The last one is small enough to be rounded.
Formula by_estimates(Formula multiple, const Formula& b, double largest) {
  const Formula divisor = b.cast(f32);
  std::optional<Formula> sum;
  while (largest > 0x1p20) {
    const Formula estimate = (multiple.cast(f32) / divisor).cast(i64);
    multiple = multiple - estimate * b;
    sum = sum ? *sum + estimate : estimate;
    largest = largest * 0x1p-22 + 1;
  }
  const Formula last = (multiple.cast(f32) / divisor).apply(Op::round).cast(i64);
  return sum ? *sum + last : last;
}

/// Returns (a - rest) / b, which must be whole.
Formula exact_quotient(const Formula& a, const Formula& rest, const Formula& b) {
  const Bounds dividend = Bounds::of(a);
  const Bounds divisor = Bounds::of(b);
  if (divisor.low == divisor.high) {
    if (const auto quotient = by_modular_inverse(a - rest, divisor.low, dividend)) return *quotient;
  }
  const auto least = static_cast<double>(std::max<int64_t>(divisor.low, 1));
  return by_estimates(a - rest, b, dividend.magnitude() / least + 1);
}

}  // namespace

Formula truncated_remainder(const Formula& a, const Formula& b) {
  const Formula rest = a.apply(Op::mod, {b});
  const Formula is_above = (a < 0) & (rest > 0);
  if (Bounds::of(b).low < 0) return where(is_above | ((a > 0) & (rest < 0)), rest - b, rest);
  return Bounds::of(a).low < 0 ? where(is_above, rest - b, rest) : rest;
}

Formula truncated_quotient(const Formula& a, const Formula& b) {
  // The least i32 is left out, since its quotient by -1 is none.
  if (Bounds::of(a).within({-INT32_MAX, INT32_MAX}) && Bounds::of(b).fits(i32)) {
    return (words(a) / words(b)).cast(i64);
  }
  return exact_quotient(a, truncated_remainder(a, b), b);
}

Formula floored_quotient(const Formula& a, const Formula& b) {
  return exact_quotient(a, a.apply(Op::mod, {b}), b);
}

}  // namespace pith::litert
