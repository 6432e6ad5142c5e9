#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

void check_dense(Dice& dice, int64_t rows, int64_t channels, int64_t depth) {
  const OwnedTensor x = dice.floats({1, rows, depth});
  const Weights weights = dice.weights({channels, depth});
  const OwnedTensor bias = dice.floats_or_absent({channels});
  const OwnedTensor residual = dice.floats_or_absent({1, rows, channels});
  using enum Activation;
  const Activation activation = std::array{none, relu, clamp, leaky_relu}[dice.between(0, 3)];
  Expected y{{1, rows, channels}};
  for (int64_t i = 0; i < rows * channels; ++i) {
    const float* inputs = x.as<float>() + i / channels * depth;
    const float* row = weights.plain.as<float>() + i % channels * depth;
    double sum = at(bias, i % channels) + at(residual, i);
    for (int64_t k = 0; k < depth; ++k) sum += double{inputs[k]} * row[k];
    if (activation == relu) sum = std::max(sum, 0.0);
    if (activation == clamp) sum = std::clamp(sum, -0.5, 6.0);
    if (activation == leaky_relu && sum < 0) sum *= -0.5;
    y.values.push_back(sum);
  }
  expect_results(Op::dense, {x, weights.operand, bias, residual},
                 {{"activation", activation}, {"alpha", -0.5F}, {"beta", 6.0F}}, {y},
                 4e-6 + 2e-8 * static_cast<double>(depth));
}

TEST(Dense, AgreesOnEveryTileAndEncoding) {
  Dice dice;
  for (int64_t rows = 0; rows <= 17; ++rows) {
    for (const int64_t channels : {1, 16, 24, 32, 48, 64, 77, 144}) {
      check_dense(dice, rows, channels, dice.pick({0, 1, 5, 16, 37, 70}));
    }
  }
}

TEST(Dense, AgreesOnOneRow) {
  Dice dice;
  for (int64_t channels = 8; channels < 300; channels += 8) {
    for (int trial = 0; trial < 4; ++trial) check_dense(dice, 1, channels, 7);
  }
}

TEST(Dense, KeepsSubnormals) {
  for (const int64_t rows : {1, 7}) {
    const OwnedTensor x = tensor({rows, 2}, std::vector<float>(2 * rows, 0x1p-130F));
    expect_results(Op::dense, {x, tensor<float>({1, 2}, {0.25F, 0.5F})}, {},
                   {{{rows, 1}, std::vector<double>(rows, 0x3p-132)}}, 0);
  }
}

TEST(Dense, AgreesWhereItSumsInPieces) {
  Dice dice;
  for (int trial = 0; trial < 12; ++trial) {
    check_dense(dice, dice.pick({1, 3, 7}), dice.pick({3, 19}), dice.pick({2049, 4500}));
  }
}

TEST(Dense, AgreesAcrossBlocks) {
  Dice dice;
  for (int trial = 0; trial < 8; ++trial) {
    check_dense(dice, dice.pick({1, 2, 7, 26}), dice.pick({19, 70}), dice.pick({300, 1100}));
    check_dense(dice, dice.pick({241, 500}), dice.pick({3, 70}), 9);
  }
}

TEST(Dense, WidensWeightsToTheBitsOfDecodeRow) {
  Dice dice;
  constexpr int64_t depth = 75;
  std::vector<float> identity(depth * depth);
  for (int64_t i = 0; i < depth; ++i) identity[i * depth + i] = 1;
  for (int trial = 0; trial < 40; ++trial) {
    const Weights weights = dice.weights({19, depth});
    Expected y{{depth, 19}};
    for (int64_t i = 0; i < depth * 19; ++i) {
      y.values.push_back(at(weights.plain, i % 19 * depth + i / 19));
    }
    expect_results(Op::dense, {tensor({depth, depth}, identity), weights.operand}, {}, {y}, 0);
  }
}

TEST(Dense, KeepsNaNThroughRelu) {
  for (const int64_t channels : {3, 16}) {
    expect_results(Op::dense, {tensor<float>({1}, {NAN}), Dice().floats({channels, 1})},
                   {{"activation", Activation::relu}},
                   {{{channels}, std::vector<double>(channels, NAN)}});
  }
}

TEST(Matmul, BroadcastsAndTransposes) {
  Dice dice;
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t m = dice.pick({1, 3, 6, 13, trial % 9 == 0 ? 150 : 2});
    const int64_t n = dice.pick({1, 7, 32, 83});
    const int64_t k = dice.pick({0, 1, 18, n < 9 ? 300 : 33});
    const bool turn_a = dice.flip();
    const bool turn_b = dice.flip();
    const int64_t a_batch = dice.pick({1, 2});
    const int64_t b_batch = dice.pick({1, 3});
    const OwnedTensor a = dice.floats({a_batch, 1, turn_a ? k : m, turn_a ? m : k});
    const OwnedTensor b = dice.floats({b_batch, turn_b ? n : k, turn_b ? k : n});
    Expected y{{a_batch, b_batch, m, n}};
    for (int64_t i = 0; i < element_count(y.shape); ++i) {
      const Shape place = unravel(i, y.shape);
      double sum = 0;
      for (int64_t j = 0; j < k; ++j) {
        sum += at(a, place[0] * m * k + (turn_a ? j * m + place[2] : place[2] * k + j)) *
               at(b, place[1] * n * k + (turn_b ? place[3] * k + j : j * n + place[3]));
      }
      y.values.push_back(sum);
    }
    const Attributes attributes{{"transpose_a", turn_a}, {"transpose_b", turn_b}};
    expect_results(Op::matmul, {a, b}, attributes, {y});
    if (trial < 20) {
      expect_results(Op::matmul, {to_doubles(a), to_doubles(b)}, attributes, {y}, 1e-14);
    }
  }
}

TEST(Matmul, DropsTheAxisOfAVector) {
  const OwnedTensor vector = tensor<float>({2}, {1, 2});
  const OwnedTensor matrices = tensor<float>({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  expect_results(Op::matmul, {vector, vector}, {}, {{{}, {5}}});
  expect_results(Op::matmul, {vector, matrices}, {}, {{{2, 2}, {7, 10, 19, 22}}});
  expect_results(Op::matmul, {matrices, vector}, {}, {{{2, 2}, {5, 11, 17, 23}}});
}

TEST(Matmul, WrapsIntegers) {
  const OwnedTensor narrow = tensor<int32_t>({2}, {65536, -3});
  EXPECT_EQ(values<int32_t>(run(Op::matmul, {narrow, narrow})), std::vector{9});
  const OwnedTensor wide = integers({int64_t{1} << 32, -65536});
  EXPECT_EQ(values<int64_t>(run(Op::matmul, {wide, wide})), std::vector{int64_t{1} << 32});
}

TEST(Products, RefuseOperandsThatDoNotFit) {
  expect_refusal(Op::matmul, {{2, 3}, {4, 2}}, {}, "the summed axes differ: 3 and 4");
  expect_refusal(Op::matmul, {{2, 1, 1}, {3, 1, 1}}, {}, "do not broadcast");
  expect_refusal(Op::matmul, {{}, {1}}, {}, "a scalar");
  expect_refusal(Op::dense, {{2, 3}, {5, 4}}, {}, "the summed axes differ");
  expect_refusal(Op::dense, {{2, 3}, {5, 3}, {4}}, {}, "the bias's length differ");
  expect_refusal(Op::dense, {{2, 3}, {5, 3}, {5}, {1, 5}}, {}, "the residual differ");
  EXPECT_NE(attempt(Op::matmul, {integers({1}), tensor<float>({1}, {1})}).error, "");
}

}  // namespace
}  // namespace pith::runtime::neural
