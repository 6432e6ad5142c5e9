#include <bit>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "runtime_stub/simd/microkernels.h"
#include "schema/number.h"
#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

/// Floats of every magnitude, more densely where the functions bend, and the special ones.
std::vector<float> samples() {
  std::vector<float> x = {0.0F, INFINITY, NAN, FLT_MAX, FLT_TRUE_MIN, 88.72F, 88.73F};
  for (uint32_t bits = 1; bits < 0x7f800000; bits += 1'500'007)
    x.push_back(std::bit_cast<float>(bits));
  for (int i = 1; i < 1100; ++i) {
    x.push_back(static_cast<float>(i) * 0.0061F);
    x.push_back(static_cast<float>(i) * 0.1F);
  }
  for (size_t i = x.size(); i-- > 0;) x.push_back(-x[i]);
  return x;
}

/// To within 4 units in the last place, plus `slack` times |x|.
void expect_accurate(const std::function<void(CpuFeatures, float*, int64_t)>& function,
                     double (*reference)(double), double slack = 0) {
  const std::vector<float> x = samples();
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    std::vector<float> y = x;
    function(cpu, y.data(), std::ssize(y));
    for (size_t i = 0; i < x.size(); ++i) {
      const auto wanted = static_cast<float>(reference(x[i]));
      const double unit = std::max(std::abs(wanted) * FLT_EPSILON, FLT_TRUE_MIN);
      const bool close =
          std::isfinite(wanted)
              ? std::abs(y[i] - wanted) <= 4 * unit + (slack > 0 ? slack * std::abs(x[i]) : 0)
              : y[i] == wanted || (std::isnan(y[i]) && std::isnan(wanted));
      ASSERT_TRUE(close && (x[i] != 0 || std::signbit(y[i]) == std::signbit(wanted)))
          << "at " << x[i] << ": " << y[i] << " is not " << wanted << " on target " << cpu.bits;
    }
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Simd, ActivationsAreAccurate) {
  struct Case {
    Activation function;
    double (*reference)(double);
    /// For functions that multiply x by a factor whose error is absolute.
    double slack = 0;
  };
  using enum Activation;
  const Case cases[] = {
      {none, [](double x) { return x; }},
      {relu, [](double x) { return x < 0 ? 0 : x; }},
      {clamp, [](double x) { return std::clamp(x, 0.25, 0.5); }},
      {leaky_relu, [](double x) { return x < 0 ? x / 4 : x; }},
      {hard_sigmoid, [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); }},
      {hard_swish, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
      {Activation::sigmoid, neural::sigmoid},
      {silu, [](double x) { return x * neural::sigmoid(x); }, FLT_TRUE_MIN},
      {tanh, [](double x) { return std::tanh(x); }},
      {gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }, 1e-7},
      {gelu_tanh,
       [](double x) { return x * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2; },
       3e-8},
      {softplus, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }},
      {elu, [](double x) { return x < 0 ? std::expm1(x) / 4 : x; }},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(static_cast<int>(test.function));
    const auto activate = [&](CpuFeatures cpu, float* x, int64_t count) {
      simd::activate[cpu]({test.function, 0.25F, 0.5F}, x, x, count);
    };
    expect_accurate(activate, test.reference, test.slack);
  }
}

TEST(Simd, FunctionsAreAccurate) {
  const auto in_place = [](const Microkernel<Unary>& loop) {
    return [&](CpuFeatures cpu, float* x, int64_t count) { loop[cpu](x, x, count); };
  };
  expect_accurate(in_place(simd::exp), [](double x) { return std::exp(x); });
  expect_accurate(in_place(simd::erf), [](double x) { return std::erf(x); });
  expect_accurate(in_place(simd::sqrt), [](double x) { return std::sqrt(x); });
}

TEST(Simd, ArithmeticRepeatsScalarsAndStaysInItsRow) {
  Dice dice;
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    for (int trial = 0; trial < 40; ++trial) {
      const int64_t count = dice.between(0, 40);
      const int64_t a_step = dice.between(0, 1);
      const int64_t b_step = dice.between(0, 1);
      const std::vector<float> a = values<float>(dice.floats({a_step != 0 ? count : 1}));
      const std::vector<float> b = values<float>(dice.floats({b_step != 0 ? count : 1}));
      const auto check = [&](const Microkernel<Binary<float>>& loop, auto reference) {
        std::vector<float> y(count + 16, 7);
        std::vector<float> wanted = y;
        for (int64_t i = 0; i < count; ++i) wanted[i] = reference(a[i * a_step], b[i * b_step]);
        loop[cpu](a.data(), a_step, b.data(), b_step, y.data(), count);
        EXPECT_EQ(y, wanted);
      };
      check(simd::add, std::plus());
      check(simd::sub, std::minus());
      check(simd::mul, std::multiplies());
      check(simd::div, std::divides());
    }
  }
}

TEST(Simd, SumsLongRowsAccurately) {
  const std::vector<float> x(1'000'003, 0.1F);
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    for (const int64_t count : {0, 1, 67, 1'000'003}) {
      const double wanted = 0.1F * static_cast<double>(count);
      EXPECT_NEAR(simd::sum[cpu](x.data(), count), wanted, wanted * 1e-6);
    }
  }
}

TEST(Simd, TransposesWithinItsRows) {
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    for (const int64_t rows : {1, 8, 16, 35}) {
      for (const int64_t columns : {3, 16, 41}) {
        // Signalling NaNs, whose bits arithmetic would change.
        std::vector<uint32_t> x(rows * (columns + 1));
        std::iota(x.begin(), x.end(), 0x7f800001);
        std::vector<uint32_t> y(columns * (rows + 2));
        std::vector<uint32_t> wanted = y;
        for (int64_t i = 0; i < rows * columns; ++i) {
          wanted[i % columns * (rows + 2) + i / columns] =
              x[i / columns * (columns + 1) + i % columns];
        }
        simd::transpose[cpu](x.data(), columns + 1, y.data(), rows + 2, rows, columns);
        EXPECT_EQ(y, wanted);
      }
    }
  }
}

TEST(Simd, InterleavesThreeRows) {
  constexpr int64_t columns = 37;
  std::vector<int32_t> x(3 * columns);
  std::iota(x.begin(), x.end(), 0);
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    std::vector<int32_t> y(x.size(), -1);
    simd::transpose[cpu](x.data(), columns, y.data(), 3, 3, columns);
    for (int64_t i = 0; i < 3 * columns; ++i) EXPECT_EQ(y[i], i % 3 * columns + i / 3);
  }
}

TEST(Simd, WidensEveryHalfFloat) {
  std::vector<uint16_t> halves(65536);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> y(halves.size());
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
      simd::widen[cpu]({Encoding{type}, halves.data()}, 0, 65536 / panel_rows, y.data());
      for (const uint16_t half : halves) {
        const double wanted = load_real(type, &half);
        ASSERT_TRUE(y[half] == wanted || (std::isnan(y[half]) && std::isnan(wanted))) << half;
      }
    }
  }
}

}  // namespace
}  // namespace pith::runtime::neural
