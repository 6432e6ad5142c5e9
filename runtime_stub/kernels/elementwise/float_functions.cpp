#include "runtime_stub/kernels/elementwise/float_functions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "runtime_stub/math/elementary.h"
#include "runtime_stub/math/series.h"

namespace pith::runtime {
namespace {

/// Adding this rounds to an integer, and leaves that in the low bits.
constexpr double rounder = 0x1.8p52;

/// Whether the formula for logarithms takes it.
bool is_normal_and_positive(float x) { return x >= FLT_MIN && x <= FLT_MAX; }

[[gnu::always_inline]] inline double short_log(float x) {
  static constexpr math::Series<7> atanh([](int n) { return 2.0 / (2 * n + 1); });
  constexpr auto least_factor = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const auto bits = std::bit_cast<uint32_t>(x);
  const int32_t power = static_cast<int32_t>(bits - least_factor) >> 23;
  const double factor = std::bit_cast<float>(bits - (static_cast<uint32_t>(power) << 23));
  const double s = (factor - 1) / (factor + 1);
  return power * std::numbers::ln2 + s * atanh(s * s);
}

/// |x| must be at most 700.
[[gnu::always_inline]] inline double short_exp(double x) {
  static constexpr math::Series<10> exp([](int n) { return 1 / math::factorial(n); });
  const double rounded = x * std::numbers::log2e + rounder;
  const auto scale = std::bit_cast<double>((std::bit_cast<uint64_t>(rounded) + 1023) << 52);
  return scale * exp(x - (rounded - rounder) * std::numbers::ln2);
}

/// sin(x + turn * pi)
[[gnu::always_inline]] inline double short_sin(double x, double turn) {
  static constexpr math::Series<8> sin(
      [](int n) { return (n % 2 == 0 ? 1 : -1) / math::factorial(2 * n + 1); });
  // The first part of pi is short, so that its product with the turns is exact.
  constexpr std::array pi = {0x1.921fb544p+1, 0x1.0b4611a626331p-33};
  const double rounded = (x * std::numbers::inv_pi + turn) + rounder;
  const double turns = (rounded - rounder) - turn;
  const double r = (x - turns * pi[0]) - turns * pi[1];
  return std::bit_cast<double>(std::bit_cast<uint64_t>(r * sin(r * r)) ^
                               std::bit_cast<uint64_t>(rounded) << 63);
}

bool is_moderate_angle(float x) { return std::abs(x) < 1e5F; }

/// `formula` gives each element's result, and `mend` then keeps or replaces it.
void apply(const Row& row, const auto& formula, const auto& mend) {
  constexpr int64_t block = 64;
  for (int64_t first = 0; first < row.count; first += block) {
    const int64_t count = std::min(row.count - first, block);
    std::array<float, block> results;
    for (int64_t i = 0; i < count; ++i) results[i] = static_cast<float>(formula(first + i));
    for (int64_t i = 0; i < count; ++i) {
      row.results<float>()[first + i] = static_cast<float>(mend(first + i, results[i]));
    }
  }
}

void shifted_sin(const Row& row, double turn, double (*function)(double)) {
  const auto* x = row.operand<float>(0);
  apply(
      row, [=](int64_t i) { return short_sin(x[i], turn); },
      [=](int64_t i, float y) { return is_moderate_angle(x[i]) ? y : function(x[i]); });
}

}  // namespace

void float_log(const Row& row) {
  const auto* x = row.operand<float>(0);
  apply(
      row, [=](int64_t i) { return short_log(x[i]); },
      [=](int64_t i, float y) { return is_normal_and_positive(x[i]) ? y : math::log(x[i]); });
}

void float_sin(const Row& row) { shifted_sin(row, 0, math::sin); }
void float_cos(const Row& row) { shifted_sin(row, 0.5, math::cos); }

void float_pow(const Row& row) {
  const auto* base = row.operand<float>(0);
  const auto* exponent = row.operand<float>(1);
  const auto formula = [=](int64_t i) {
    const double x = exponent[i] * short_log(base[i]);
    return short_exp(std::abs(x) < 200 ? x : 200);
  };
  apply(row, formula, [=](int64_t i, float y) {
    const bool ordinary = is_normal_and_positive(base[i]) && is_normal_and_positive(y);
    return ordinary ? y : math::pow(base[i], exponent[i]);
  });
}

}  // namespace pith::runtime
