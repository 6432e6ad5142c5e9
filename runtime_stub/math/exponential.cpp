// Exponentials, logarithms and powers, and the hyperbolic and error functions made from them.
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "runtime_stub/math/elementary.h"
#include "runtime_stub/math/series.h"

namespace pith::math {
namespace {

/// A number as an unrounded sum, which has about twice the precision.
struct Pair {
  double high;
  double low = 0;
};

Pair exact_sum(double a, double b) {
  const double sum = a + b;
  const double share = sum - a;
  return {sum, (a - (sum - share)) + (b - share)};
}

Pair operator+(Pair a, Pair b) {
  const Pair sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + a.low + b.low);
}

Pair operator*(Pair a, Pair b) {
  const double high = a.high * b.high;
  return {high, std::fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high)};
}

Pair operator/(double a, Pair b) {
  const double high = a / b.high;
  return {high, (std::fma(-high, b.high, a) - high * b.low) / b.high};
}

/// The high part is short enough for its product with any exponent to be exact.
constexpr Pair ln2{0x1.62e42fefa2p-1, 0x1.9ef35793c7673p-41};

double times_power_of_two(double x, int power) {
  if (power < -1022 || power > 1023) return std::ldexp(x, power);
  return x * std::bit_cast<double>(static_cast<uint64_t>(power + 1023) << 52);
}

/// Holds exp(x) as 2^power * (1 + rest.high + rest.low), for an x of magnitude below 750.
struct Exponential {
  explicit Exponential(Pair x)
      : power(static_cast<int>(x.high * std::numbers::log2e + std::copysign(0.5, x.high))) {
    static constexpr Series<13> tail([](int n) { return 1 / factorial(n + 2); });
    const Pair r = exact_sum(x.high - power * ln2.high, x.low - power * ln2.low);
    rest = {r.high, r.high * r.high * tail(r.high) + r.low * (1 + r.high)};
  }

  int power;
  Pair rest = {};
};

double exp_of(Pair x) {
  if (!(std::abs(x.high) < 750)) return x.high < 0 ? 0 : x.high + infinity;
  const Exponential parts(x);
  const Pair sum = exact_sum(1, parts.rest.high);
  return times_power_of_two(sum.high + (sum.low + parts.rest.low), parts.power);
}

/// Holds a positive, finite x as 2^power * (1 + fraction), the second factor within sqrt(2) of 1.
struct Factored {
  explicit Factored(double x) {
    const bool subnormal = x < 0x1p-1022;
    const auto bits = std::bit_cast<int64_t>(subnormal ? x * 0x1p52 : x);
    const int64_t shift = (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
    power = static_cast<int>(shift) - (subnormal ? 52 : 0);
    fraction = std::bit_cast<double>(bits - (shift << 52)) - 1;
  }

  int power = 0;
  double fraction = 0;
};

// With s = f / (2 + f), log(1 + f) = 2 s + 2/3 s^3 + s^5 * log_tail(s^2).
constexpr Series<11> log_tail([](int n) { return 2.0 / (2 * n + 5); });

Pair precise_log(double x) {
  constexpr Pair two_thirds{2.0 / 3, 0x1p-53 / 3};
  const Factored parts(x);
  const Pair s = parts.fraction / exact_sum(2, parts.fraction);
  const Pair square = s * s;
  const Pair series = Pair{2} + square * (two_thirds + Pair{square.high * log_tail(square.high)});
  return Pair{parts.power * ln2.high, parts.power * ln2.low} + s * series;
}

/// Returns exp(x) / 2 for a large x, which may be finite where exp(x) is not.
double half_exp(double x) {
  return x > 750 ? infinity : exp_of(Pair{x} + Pair{-ln2.high, -ln2.low});
}

/// From here on, exp(-x) is lost beside exp(x).
constexpr double one_sided = 20;
/// From here on, 1 is lost beside x * x.
constexpr double huge = 0x1p28;

}  // namespace

double exp(double x) { return exp_of({x}); }

double expm1(double x) {
  if (x == 0) return x;
  if (!(std::abs(x) < 36)) return exp(x) - 1;
  const Exponential parts({x});
  const double scale = times_power_of_two(1, parts.power);
  return ((scale - 1) + scale * parts.rest.high) + scale * parts.rest.low;
}

double log(double x) {
  if (x == 0) return -infinity;
  if (!(x > 0)) return not_a_number;
  if (x == infinity) return x;
  const Factored parts(x);
  const double s = parts.fraction / (2 + parts.fraction);
  const double square = s * s;
  const double shortfall = s * (parts.fraction - square * (2.0 / 3 + square * log_tail(square)));
  return parts.power * ln2.high + (parts.fraction - (shortfall - parts.power * ln2.low));
}

double log1p(double x) {
  if (x == 0 || x == infinity) return x;
  const Pair sum = exact_sum(1, x);
  return sum.high > 0 ? log(sum.high) + sum.low / sum.high : log(sum.high);
}

double pow(double base, double exponent) {
  if (exponent == 0 || base == 1) return 1;
  if (std::isnan(base) || std::isnan(exponent)) return not_a_number;
  const double magnitude = std::abs(base);
  const bool whole = std::floor(exponent) == exponent;
  const bool negative = std::signbit(base) && whole && std::floor(exponent / 2) != exponent / 2;
  const double sign = negative ? -1 : 1;
  const bool extreme = magnitude == 0 || magnitude == infinity;
  if (base < 0 && !whole && !extreme) return not_a_number;
  if (magnitude == 1) return sign;
  if (extreme || std::abs(exponent) > 0x1p70) {
    return sign * ((magnitude > 1) == (exponent > 0) ? infinity : 0);
  }
  return sign * exp_of(precise_log(magnitude) * Pair{exponent});
}

double sinh(double x) {
  if (std::abs(x) > one_sided) return std::copysign(half_exp(std::abs(x)), x);
  const double e = expm1(std::abs(x));
  return std::copysign((e + e / (e + 1)) / 2, x);
}

double cosh(double x) {
  if (std::abs(x) > one_sided) return half_exp(std::abs(x));
  const double e = exp(std::abs(x));
  return (e + 1 / e) / 2;
}

double tanh(double x) {
  if (std::abs(x) > one_sided) return std::copysign(1.0, x);
  const double e = expm1(2 * std::abs(x));
  return std::copysign(e / (e + 2), x);
}

double asinh(double x) {
  const double a = std::abs(x);
  if (a > huge) return std::copysign(log(a) + std::numbers::ln2, x);
  return std::copysign(log1p(a + a * a / (1 + std::sqrt(1 + a * a))), x);
}

double acosh(double x) {
  if (x < 1) return not_a_number;
  if (x > huge) return log(x) + std::numbers::ln2;
  const double excess = x - 1;
  return log1p(excess + std::sqrt(excess * (x + 1)));
}

double atanh(double x) {
  const double a = std::abs(x);
  if (a > 1) return not_a_number;
  return std::copysign(log1p(2 * a / (1 - a)) / 2, x);
}

double erf(double x) {
  static constexpr Series<17> series([](int n) { return 1 / (factorial(n) * (2 * n + 1)); });
  if (std::abs(x) < 0.75) return 2 * std::numbers::inv_sqrtpi * series(-x * x) * x;
  return std::copysign(1 - erfc(std::abs(x)), x);
}

double erfc(double x) {
  if (std::isnan(x)) return x;
  if (x < 0.75) return 1 - erf(x);
  if (x > 28) return 0;
  // Laplace's continued fraction, two levels at a time. It converges faster the larger x is.
  const Pair square = Pair{x} * Pair{x};
  double tail = 0;
  for (int n = 8 + static_cast<int>(110 / square.high); n > 0; --n) {
    tail = n * (n - 0.5) / (square.high + (2 * n + 0.5) - tail);
  }
  const double factor = std::numbers::inv_sqrtpi * x / (square.high + (0.5 - tail));
  return factor * exp_of({-square.high, -square.low});
}

}  // namespace pith::math
