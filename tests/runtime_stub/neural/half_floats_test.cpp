// Each kernel on half floats, with every set of CPU features, against the scalar one on float32.
#include <cmath>

#include "runtime_stub/math/half.h"
#include "runtime_stub/simd/microkernels.h"
#include "runtime_stub/system/overflow.h"
#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

using enum ElementType;
using List = std::vector<int64_t>;

/// The distance from 1 to the next half float.
constexpr double epsilon = 0x1p-10;

OwnedTensor cast(const OwnedTensor& x, ElementType type) {
  return x.element == none ? absent : run(Op::cast, {x}, {{"to", type}});
}

/// Sums of their products are exact in half floats, in any order.
OwnedTensor small_integers(Dice& dice, const Shape& shape) {
  std::vector<float> numbers(element_count(shape));
  for (float& number : numbers) number = static_cast<float>(dice.between(-2, 2));
  return tensor(shape, numbers);
}

/// Narrows the operands that `narrowed` lists, and gives the float32 operator the same values.
void expect_as_in_float(Op op, Op float_op, std::vector<OwnedTensor> operands, const List& narrowed,
                        const Attributes& attributes, double tolerance) {
  std::vector<OwnedTensor> wide = operands;
  for (const int64_t index : narrowed) {
    operands[index] = cast(operands[index], f16);
    wide[index] = cast(operands[index], f32);
  }
  const OwnedTensor y = run(float_op, wide, attributes);
  expect_results(op, operands, attributes, {{y.shape, values<double>(to_doubles(y))}}, tolerance);
}

/// Puts plain weights into panels of f16, as a file has them, or leaves them as they are.
OwnedTensor maybe_in_panels(Dice& dice, const OwnedTensor& plain) {
  if (dice.between(0, 3) == 0 || plain.count() == 0) return plain;
  const int64_t rows = plain.shape[0];
  const int64_t columns = plain.count() / rows;
  std::vector<Half> panels(panel_count(rows) * panel_rows * columns);
  for (int64_t i = 0; i < plain.count(); ++i) {
    const int64_t row = i / columns;
    panels[(row / panel_rows * columns + i % columns) * panel_rows + row % panel_rows] =
        math::to_half(plain.as<float>()[i]);
  }
  static constexpr Encoding halves{f16};
  OwnedTensor operand = tensor({std::ssize(panels)}, panels);
  operand.element = f32;
  operand.shape = plain.shape;
  operand.encoding = &halves;
  return operand;
}

/// Adds a random epilogue.
void expect_exact_product(Dice& dice, Op op, Op float_op, const Shape& x, const Shape& weights,
                          const Attributes& attributes = {}) {
  std::vector operands = {small_integers(dice, x),
                          maybe_in_panels(dice, small_integers(dice, weights))};
  const Shape y = run(float_op, operands, attributes).shape;
  operands.push_back(dice.flip() ? small_integers(dice, {y.back()}) : absent);
  operands.push_back(dice.flip() ? small_integers(dice, y) : absent);
  using enum Activation;
  const Activation activation = std::array{none, relu, clamp, leaky_relu}[dice.between(0, 3)];
  expect_as_in_float(
      op, float_op, operands, {0, 2, 3},
      attributes.with({{"activation", activation}, {"alpha", -0.5F}, {"beta", 6.0F}}), 0);
}

TEST(HalfFloats, DenseIsExactOnEveryTile) {
  Dice dice;
  for (int64_t rows = 1; rows <= 13; ++rows) {
    for (const int64_t channels : {3, 8, 16, 24, 32, 43, 56, 72}) {
      const int64_t depth = dice.pick({0, 1, 7, 8, 19});
      expect_exact_product(dice, Op::half_dense, Op::dense, {rows, depth}, {channels, depth});
    }
  }
}

TEST(HalfFloats, DenseIsExactWhereItSumsInPieces) {
  Dice dice;
  for (const int64_t depth : {65, 257, 600, 2049, 4500}) {
    expect_exact_product(dice, Op::half_dense, Op::dense, {dice.pick({1, 3}), depth}, {19, depth});
  }
  expect_exact_product(dice, Op::half_dense, Op::dense, {200, 9}, {20, 9});
}

TEST(HalfFloats, DenseTakesEveryEncoding) {
  Dice dice;
  for (int trial = 0; trial < 30; ++trial) {
    const std::vector operands = {dice.floats({dice.pick({1, 2, 5}), 37}),
                                  dice.weights({21, 37}).operand, dice.floats_or_absent({21})};
    expect_as_in_float(Op::half_dense, Op::dense, operands, {0, 2}, {}, 4 * epsilon);
  }
}

TEST(HalfFloats, ALongSumDoesNotStall) {
  // One chain of these would stop growing at 2048.
  constexpr int64_t depth = 30'000;
  const OwnedTensor ones = tensor({1, depth}, std::vector<float>(depth, 1));
  expect_as_in_float(Op::half_dense, Op::dense, {ones, ones}, {0}, {}, epsilon);
}

TEST(HalfFloats, ConvolutionsAreExact) {
  Dice dice;
  struct Channels {
    int64_t groups, inputs, outputs;
  };
  for (const auto [groups, inputs, outputs] : std::initializer_list<Channels>{
           {1, 3, 20}, {1, 33, 9}, {1, 17, 1}, {3, 5, 11}, {5, 2, 4}, {7, 1, 1}, {27, 1, 1}}) {
    for (const bool transposed : {false, false, true}) {
      const int64_t taps = dice.pick({1, 2, 3});
      const Attributes attributes{{"groups", groups},
                                  {"strides", List{dice.between(1, 2), dice.between(1, 2)}},
                                  {"pads", List{dice.between(0, 1), 1, 0, dice.between(0, 1)}}};
      expect_exact_product(dice, transposed ? Op::half_conv_transpose : Op::half_conv,
                           transposed ? Op::conv_transpose : Op::conv, {1, 4, 7, groups * inputs},
                           {groups * outputs, taps, 3, inputs}, attributes);
    }
  }
}

TEST(HalfFloats, DepthwiseLinesAreExact) {
  Dice dice;
  for (const int64_t taps : {3, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t width : {7, 16, 23}) {
        const int64_t channels = dice.pick({8, 19, 24});
        const List pads{taps / 2, dice.between(0, taps), taps / 2, dice.between(0, taps - 1)};
        expect_exact_product(
            dice, Op::half_conv, Op::conv, {1, 3, width, channels}, {channels, taps, taps, 1},
            {{"groups", channels}, {"strides", List{stride, stride}}, {"pads", pads}});
      }
    }
  }
}

TEST(HalfFloats, WinogradsMethodIsClose) {
  Dice dice;
  for (const Shape& x : {Shape{1, 11, 14, 27}, Shape{1, 8, 7, 70}}) {
    const std::vector operands = {dice.floats(x),
                                  maybe_in_panels(dice, dice.floats({35, 3, 3, x.back()})),
                                  dice.floats({35}), dice.floats({1, x[1], x[2], 35})};
    expect_as_in_float(Op::half_conv, Op::conv, operands, {0, 2, 3}, {{"pads", List{1, 1, 1, 1}}},
                       16 * epsilon);
  }
}

TEST(HalfFloats, PoolsAndMeansRoundOnce) {
  Dice dice;
  for (const int64_t channels : {1, 8, 37}) {
    const OwnedTensor x = dice.floats({2, 9, 11, channels});
    const Attributes window{{"window", List{3, 2}}, {"pads", List{1, 0, 1, 1}}};
    expect_as_in_float(Op::max_pool, Op::max_pool, {x}, {0}, window, 0);
    expect_as_in_float(Op::average_pool, Op::average_pool, {x}, {0}, window, epsilon / 2);
    for (const List& axes : {List{1, 2}, List{0, 2}, List{3}, List{0}}) {
      expect_as_in_float(Op::reduce_mean, Op::reduce_mean, {x, integers(axes)}, {0}, {},
                         epsilon / 2);
    }
  }
}

TEST(HalfFloats, NormsAndAttentionRoundOnce) {
  Dice dice;
  const std::vector operands = {dice.floats({3, 45}), dice.floats({45}), dice.floats({45})};
  expect_as_in_float(Op::layer_norm, Op::layer_norm, operands, {0}, {{"axis", 1}}, epsilon / 2);
  for (const int64_t queries : {1, 21}) {
    const std::vector heads = {dice.floats({1, 2, queries, 5}), dice.floats({1, 1, 35, 5}),
                               dice.floats({1, 1, 35, 11}), dice.floats({queries, 35})};
    expect_as_in_float(Op::attention, Op::attention, heads, {0, 1, 2}, {{"scale", 0.5F}},
                       epsilon / 2);
  }
}

TEST(HalfFloats, ArithmeticRoundsOnce) {
  Dice dice;
  for (const Op op : {Op::add, Op::sub, Op::mul, Op::div}) {
    for (const Shape& other : {Shape{3, 45}, Shape{45}, Shape{3, 1}, Shape{}}) {
      const std::vector operands = {dice.floats({3, 45}), dice.floats(other)};
      expect_as_in_float(op, op, operands, {0, 1}, {}, epsilon / 2);
      expect_as_in_float(op, op, {operands[1], operands[0]}, {0, 1}, {}, epsilon / 2);
    }
  }
}

TEST(HalfFloats, ActivationsAreCloseAndDoNotOverflow) {
  std::vector<Half> x;
  for (uint16_t bits = 0; bits < 0x7c00; bits += 37) {
    x.insert(x.end(), {Half{bits}, static_cast<Half>(bits | 0x8000)});
  }
  x.insert(x.end(), {math::to_half(65504), math::to_half(-65504), math::to_half(NAN)});
  const int64_t count = std::ssize(x);
  std::vector<ActivationParameters> activations = {{Activation::hard_sigmoid, 5, 0.5F}};
  for (int function = 0; alternative(alternatives_of<Activation>, function); ++function) {
    activations.push_back({static_cast<Activation>(function), 0.25F, 0.5F});
  }
  for (const ActivationParameters& activation : activations) {
    const auto function = static_cast<int>(activation.function);
    std::vector<float> wanted(count);
    std::ranges::transform(x, wanted.begin(), math::to_float);
    simd::activate[{}](activation, wanted.data(), wanted.data(), count);
    for (const CpuFeatures cpu : cpu_feature_sets()) {
      SCOPED_TRACE(std::to_string(function) + " with the features " + std::to_string(cpu.bits));
      std::vector<Half> y(count);
      take_overflow();
      simd::half::activate[cpu](activation, x.data(), y.data(), count);
      EXPECT_FALSE(take_overflow());
      EXPECT_TRUE(std::isnan(math::to_float(y.back())));
      for (int64_t i = 0; i < count - 1; ++i) {
        // The error may follow the input, whose own rounding moves the result as much.
        const double size =
            std::max(std::abs(wanted[i]), std::min(std::abs(math::to_float(x[i])), 1.0F));
        ASSERT_NEAR(math::to_float(y[i]), wanted[i], 2 * epsilon * size + 0x1p-24)
            << math::to_float(x[i]);
      }
    }
  }
}

TEST(HalfFloats, SiluKeepsTheDigitsOfItsTail) {
  std::vector<Half> x;
  for (int step = 64; step <= 640; ++step)
    x.push_back(math::to_half(static_cast<float>(step) / -64));
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    std::vector<Half> y(x.size());
    simd::half::activate[cpu]({Activation::silu}, x.data(), y.data(), std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const double value = math::to_float(x[i]);
      ASSERT_NEAR(math::to_float(y[i]) * (1 + std::exp(-value)) / value, 1, 4 * epsilon) << value;
    }
  }
}

TEST(HalfFloats, OnlyAnOverflowRaisesTheFlag) {
  const auto overflows = [](Op op, const std::vector<OwnedTensor>& operands,
                            const Attributes& attributes, CpuFeatures cpu) {
    take_overflow();
    run(op, operands, attributes, cpu);
    return take_overflow();
  };
  const auto row = [](float value) { return tensor({1, 9}, std::vector<float>(9, value)); };
  const Attributes relu6{{"activation", Activation::clamp}, {"beta", 6.0F}};
  const Attributes unbounded{{"activation", Activation::clamp}, {"alpha", -1e30F}, {"beta", 1e30F}};
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    SCOPED_TRACE(cpu.bits);
    EXPECT_TRUE(overflows(Op::cast, {row(65520)}, {{"to", f16}}, cpu));
    EXPECT_FALSE(overflows(Op::cast, {row(65519)}, {{"to", f16}}, cpu));
    EXPECT_FALSE(overflows(Op::cast, {row(-INFINITY)}, {{"to", f16}}, cpu));
    const OwnedTensor large = cast(row(40'000), f16);
    EXPECT_TRUE(overflows(Op::add, {large, large}, {}, cpu));
    EXPECT_TRUE(overflows(Op::prelu, {cast(row(-2), f16), large}, {}, cpu));
    EXPECT_TRUE(overflows(Op::half_dense, {large, row(1)}, {}, cpu));
    EXPECT_FALSE(overflows(Op::half_dense, {large, row(0.125F)}, unbounded, cpu));
    if (cpu != without_half_arithmetic(cpu)) {
      EXPECT_TRUE(overflows(Op::half_dense, {large, row(1)}, relu6, cpu)) << "behind a clamp";
    }
  }
}

}  // namespace
}  // namespace pith::runtime::neural
