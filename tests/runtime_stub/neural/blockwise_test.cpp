// Narrow weights times inputs that are rounded span by span, against sums in double precision.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

Expected product(const OwnedTensor& x, const Weights& weights, const Tensor& bias = absent,
                 const Tensor& residual = absent) {
  const int64_t channels = weights.plain.shape[0];
  const int64_t depth = weights.plain.shape[1];
  Expected expected{{x.shape[0], channels}};
  for (int64_t i = 0; i < x.shape[0] * channels; ++i) {
    double sum = at(bias, i % channels) + at(residual, i);
    double mass = std::abs(at(bias, i % channels)) + std::abs(at(residual, i));
    for (int64_t k = 0; k < depth; ++k) {
      sum += at(x, i / channels * depth + k) * at(weights.plain, i % channels * depth + k);
      mass += std::abs(at(x, i / channels * depth + k));
    }
    expected.values.push_back(sum);
    expected.scales.push_back(mass);
  }
  return expected;
}

/// Returns rows that bytes hold exactly, but only with a scale for each row and each `span`.
OwnedTensor exact_rows(Dice& dice, int64_t rows, int64_t depth, int64_t span) {
  std::vector<float> x(rows * depth);
  int exponent = 0;
  for (int64_t i = 0; i < rows * depth; ++i) {
    const bool starts = i % depth % span == 0;
    if (starts) exponent = static_cast<int>(dice.between(-12, -6));
    const bool is_extreme = starts || i % depth % 16 == 0 || dice.flip();
    const int64_t level = is_extreme ? dice.pick({-127, 127}) : dice.between(-127, 127);
    x[i] = std::ldexp(static_cast<float>(level), exponent);
  }
  return tensor({rows, depth}, x);
}

TEST(BlockwiseDense, AgreesOnEveryTileAndEncoding) {
  Dice dice;
  for (const int64_t rows : {1, 2, 4, 5, 6, 7, 12, 13, 270}) {
    for (int trial = 0; trial < (rows < 100 ? 40 : 4); ++trial) {
      const int64_t depth = dice.pick({3, 16, 37, 64, 100, 192, 700});
      const int64_t channels = dice.pick({1, 16, 24, 64, 77});
      const Weights weights = dice.integers({channels, depth});
      const int64_t block = weights.operand.encoding->block;
      const OwnedTensor x = exact_rows(dice, rows, depth, block <= 256 ? block : 64);
      const OwnedTensor bias = dice.floats_or_absent({channels});
      const OwnedTensor residual = dice.floats_or_absent({rows, channels});
      Expected expected = product(x, weights, bias, residual);
      const bool rectifies = dice.flip();
      for (double& value : expected.values) value = rectifies ? std::max(value, 0.0) : value;
      expect_results(Op::blockwise_dense, {x, weights.operand, bias, residual},
                     {{"activation", rectifies ? Activation::relu : Activation::none}}, {expected},
                     1e-6);
    }
  }
}

TEST(BlockwiseDense, RoundsToTheNearestByte) {
  Dice dice;
  for (int trial = 0; trial < 20; ++trial) {
    const Weights weights = dice.integers({20, 128});
    const OwnedTensor x = dice.floats({dice.pick({1, 9}), 128});
    expect_results(Op::blockwise_dense, {x, weights.operand}, {}, {product(x, weights)}, 1e-3);
  }
}

TEST(BlockwiseDense, KeepsZerosAndLetsNoNanPass) {
  Dice dice;
  for (int trial = 0; trial < 20; ++trial) {
    const Weights weights = dice.integers({20, 96});
    const int64_t rows = dice.pick({2, 7});
    std::vector<float> numbers(rows * 96);
    numbers[96 + dice.between(0, 95)] = NAN;
    const OwnedTensor x = tensor({rows, 96}, numbers);
    for (const Op op : {Op::blockwise_dense, Op::dense}) {
      expect_results(op, {x, weights.operand}, {}, {product(x, weights)});
    }
  }
}

TEST(Dense, KeepsTheDigitsOfInputsBesideNarrowWeights) {
  Dice dice;
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t depth = dice.pick({5, 64, 100, 700});
    const Weights weights = dice.integers({dice.pick({3, 40}), depth});
    const OwnedTensor x = dice.floats({dice.between(1, 2), depth});
    const int exponent = static_cast<int>(dice.pick({-80, 0, 80}));
    for (float& value : std::span(x.as<float>(), x.count())) value = std::ldexp(value, exponent);
    expect_results(Op::dense, {x, weights.operand}, {}, {product(x, weights)}, 1e-6);
  }
}

}  // namespace
}  // namespace pith::runtime::neural
