// The circular functions and their inverses.
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "runtime_stub/math/elementary.h"
#include "runtime_stub/math/series.h"

namespace pith::math {
namespace {

/// Each part is what those before it leave over.
constexpr std::array half_pi = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                -0x1.f1976b7ed8fbcp-110};

/// The binary digits of 2 / pi. The point comes after the first word.
constexpr auto two_over_pi = std::to_array<uint32_t>(
    {0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
     0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5,
     0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff,
     0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7,
     0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046});

/// An angle as quarter turns, of which only the last two bits count, and a rest of at most pi / 4.
struct Angle {
  uint32_t quarters;
  double rest;
};

/// Payne and Hanek's method: multiplies by just those 192 digits of 2 / pi that neither make whole
/// turns nor are too small to matter.
Angle reduce_large(double x) {
  constexpr int words = 6;
  int power = 0;
  const auto mantissa = static_cast<uint64_t>(std::ldexp(std::frexp(x, &power), 53));
  const int first_digit = power - 53 + 30;

  // The least significant word is first, and two bits come before the point.
  std::array<uint32_t, words> product = {};
  for (int half = 0; half < 2; ++half) {
    const uint64_t factor = static_cast<uint32_t>(mantissa >> (32 * half));
    uint64_t carry = 0;
    for (int i = 0; i + half < words; ++i) {
      const int word = first_digit / 32 + words - 1 - i;
      const uint64_t both = uint64_t{two_over_pi[word]} << 32 | two_over_pi[word + 1];
      carry += factor * static_cast<uint32_t>(both >> (32 - first_digit % 32)) + product[i + half];
      product[i + half] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
  }
  double fraction = static_cast<int32_t>(product.back() << 2) >> 2;
  for (int i = words - 2; i >= 0; --i) fraction = fraction * 0x1p32 + product[i];
  return {(product.back() + (1U << 29)) >> 30, fraction * 0x1p-190 * half_pi[0]};
}

/// Reduces the magnitude of x.
Angle reduce(double x) {
  x = std::abs(x);
  if (x <= half_pi[0] / 2) return {0, x};
  if (!std::isfinite(x)) return {0, not_a_number};
  if (x >= 0x1p30) return reduce_large(x);
  const auto quarters = static_cast<uint32_t>(std::floor(x * (2 * std::numbers::inv_pi) + 0.5));
  for (const double part : half_pi) x = std::fma(-static_cast<double>(quarters), part, x);
  return {quarters, x};
}

double sine(Angle angle) {
  static constexpr Series<8> odd_tail([](int n) { return 1 / factorial(2 * n + 3); });
  static constexpr Series<9> even_tail([](int n) { return 1 / factorial(2 * n + 2); });
  const double r = angle.rest;
  const double z = -r * r;
  const double value = angle.quarters % 2 == 0 ? r + r * z * odd_tail(z) : 1 + z * even_tail(z);
  return angle.quarters % 4 < 2 ? value : -value;
}

double cosine(Angle angle) { return sine({angle.quarters + 1, angle.rest}); }

double with_sign_of(double x, double value) { return std::signbit(x) ? -value : value; }

/// |x| must be at most tan(pi / 8).
double small_atan(double x) {
  static constexpr Series<20> tail([](int n) { return 1.0 / (2 * n + 3); });
  const double z = -x * x;
  return x + x * z * tail(z);
}

}  // namespace

double sin(double x) { return with_sign_of(x, sine(reduce(x))); }

double cos(double x) { return cosine(reduce(x)); }

double tan(double x) {
  const Angle angle = reduce(x);
  return with_sign_of(x, sine(angle) / cosine(angle));
}

double atan(double x) {
  const double a = std::abs(x);
  if (a <= std::numbers::sqrt2 - 1) return with_sign_of(x, small_atan(a));
  if (a > std::numbers::sqrt2 + 1) {
    return with_sign_of(x, half_pi[0] - (small_atan(1 / a) - half_pi[1]));
  }
  return with_sign_of(x, half_pi[0] / 2 + (small_atan((a - 1) / (a + 1)) + half_pi[1] / 2));
}

double asin(double x) { return atan(x / std::sqrt((1 - x) * (1 + x))); }

double acos(double x) { return 2 * atan(std::sqrt((1 - x) / (1 + x))); }

}  // namespace pith::math
