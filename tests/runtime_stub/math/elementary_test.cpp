#include "runtime_stub/math/elementary.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace pith {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
const std::vector<double> special = {0.0,   -0.0,   1,      -1,       0.5,       -0.5,
                                     2,     -2,     3,      -3,       710.4,     -745,
                                     1e308, -1e308, 5e-324, infinity, -infinity, NAN};

/// In units in the last place. Infinite where a special value or the sign of a zero differs.
double error_of(double actual, long double exact) {
  const auto expected = static_cast<double>(exact);
  if (std::isnan(expected) || std::isnan(actual)) {
    return std::isnan(expected) == std::isnan(actual) ? 0 : infinity;
  }
  if (std::signbit(actual) != std::signbit(expected)) return infinity;
  if (actual == expected) return 0;
  if (std::isinf(expected)) return infinity;
  const double unit = std::nextafter(std::abs(expected), infinity) - std::abs(expected);
  return static_cast<double>(std::abs(actual - exact) / unit);
}

TEST(Elementary, IsWithinFourUnitsInTheLastPlace) {
  struct Function {
    const char* name;
    double (*ours)(double);
    long double (*reference)(long double);
  };
  const std::vector<Function> functions = {
      {"exp", math::exp, expl},       {"expm1", math::expm1, expm1l},
      {"log", math::log, logl},       {"log1p", math::log1p, log1pl},
      {"sin", math::sin, sinl},       {"cos", math::cos, cosl},
      {"tan", math::tan, tanl},       {"asin", math::asin, asinl},
      {"acos", math::acos, acosl},    {"atan", math::atan, atanl},
      {"sinh", math::sinh, sinhl},    {"cosh", math::cosh, coshl},
      {"tanh", math::tanh, tanhl},    {"asinh", math::asinh, asinhl},
      {"acosh", math::acosh, acoshl}, {"atanh", math::atanh, atanhl},
      {"erf", math::erf, erfl},       {"erfc", math::erfc, erfcl}};
  std::vector<double> points = special;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int i = 0; i < 2000; ++i) {
    for (const double scale : {1.0, 4.0, 40.0, 750.0, 2e9}) points.push_back(scale * unit(random));
    points.push_back(std::ldexp(unit(random), i - 1000));
    points.push_back(1 + std::ldexp(unit(random), -i % 50));
    points.push_back(i * std::acos(0.0));
  }
  for (const Function& function : functions) {
    double worst = 0;
    double where = 0;
    for (const double x : points) {
      const double error = error_of(function.ours(x), function.reference(x));
      if (error > worst) where = x;
      worst = std::max(worst, error);
    }
    EXPECT_LE(worst, 4) << function.name << " at " << where;
  }
}

// The C library is no judge here: where a long double is a double, glibc is 8 units off.
TEST(Elementary, ReducesTheDoubleThatIsClosestToAMultipleOfHalfPi) {
  const double x = std::ldexp(6381956970095103, 797);
  const long double cosine = -4.6871659242546276111e-19L;
  EXPECT_LE(error_of(math::cos(x), cosine), 4);
  EXPECT_LE(error_of(math::tan(x), 1 / cosine), 4);
}

TEST(Elementary, PowIsWithinOneUnitInTheLastPlace) {
  for (const double base : special) {
    for (const double exponent : special) {
      EXPECT_LE(error_of(math::pow(base, exponent), powl(base, exponent)), 1)
          << base << " to the " << exponent;
    }
  }
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int i = 0; i < 10000; ++i) {
    const double base = std::exp(unit(random) * (i % 2 == 0 ? 0.5 : 50));
    const double exponent = 700 * unit(random) / std::log(base);
    ASSERT_LE(error_of(math::pow(base, exponent), powl(base, exponent)), 1) << base;
  }
}

TEST(Elementary, ExactPowersAreExact) {
  for (int base = 2; base < 300; ++base) {
    double power = 1;
    for (int exponent = 0; power < 0x1p53; ++exponent) {
      ASSERT_EQ(math::pow(base, exponent), power);
      ASSERT_EQ(math::pow(base * base, exponent / 2.0), power);
      power *= base;
    }
  }
  for (int exponent = -1074; exponent < 1024; ++exponent) {
    ASSERT_EQ(math::pow(2, exponent), std::ldexp(1, exponent));
  }
}

}  // namespace
}  // namespace pith
