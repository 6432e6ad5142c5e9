// The integer kernels, against the float ones on the values that the integers stand for.
#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

using enum ElementType;

OwnedTensor random_bytes(Dice& dice, const Shape& shape, ElementType element) {
  std::vector<uint8_t> bytes(element_count(shape));
  // The ends of the range are where narrow sums would saturate.
  for (uint8_t& byte : bytes)
    byte = dice.flip() ? dice.between(0, 255) : dice.pick({127, 128, 255});
  return tensor(shape, bytes, element);
}

Expected expected_from(const OwnedTensor& result) {
  const std::vector<float> numbers = values<float>(result);
  return {result.shape, {numbers.begin(), numbers.end()}};
}

void check_product(Dice& dice, Op quantized, Op plain, const Shape& x_shape, const Shape& shape,
                   const Attributes& attributes) {
  const ElementType element = dice.flip() ? u8 : i8;
  const OwnedTensor x = random_bytes(dice, x_shape, element);
  const OwnedTensor scale = tensor<float>({}, {0.01F});
  const OwnedTensor zero = dice.between(0, 3) > 0 ? random_bytes(dice, {}, element) : absent;
  const OwnedTensor wide = run(Op::dequantize, {x, scale, zero}, {{"to", f32}});
  const Weights weights =
      dice.between(0, 5) > 0 ? dice.bytes_per_channel(shape) : dice.weights(shape);
  const OwnedTensor bias = dice.floats_or_absent({shape[0]});
  const OwnedTensor residual =
      dice.floats_or_absent(run(plain, {wide, weights.plain}, attributes).shape);
  expect_results(quantized, {x, weights.operand, bias, residual, scale, zero}, attributes,
                 {expected_from(run(plain, {wide, weights.plain, bias, residual}, attributes))},
                 1e-5);
}

TEST(QuantizedDense, AgreesOnEveryTile) {
  Dice dice;
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 11, 12, 150}) {
    for (const int64_t channels : {1, 16, 24, 48, 64, 77, 144}) {
      const int64_t depth = dice.pick({1, 4, 37, 64, 130});
      check_product(dice, Op::quantized_dense, Op::dense, {1, rows, depth}, {channels, depth},
                    {{"activation", dice.flip() ? Activation::relu : Activation::none}});
    }
  }
}

TEST(QuantizedConv, AgreesOnPadsStridesAndGroups) {
  Dice dice;
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t groups = dice.pick({1, 1, 1, 2});
    const int64_t depth = dice.pick({1, 3, 8});
    const auto list = [&](int64_t least, int64_t most, size_t count) {
      std::vector<int64_t> entries(count);
      for (int64_t& entry : entries) entry = dice.between(least, most);
      return entries;
    };
    check_product(dice, Op::quantized_conv, Op::conv,
                  {dice.between(1, 2), dice.between(5, 8), dice.between(5, 14), depth * groups},
                  {groups * dice.pick({5, 35}), dice.between(1, 3), dice.between(1, 3), depth},
                  {{"strides", list(1, 2, 2)},
                   {"dilations", list(1, 2, 2)},
                   {"pads", list(0, 3, 4)},
                   {"groups", groups}});
  }
}

TEST(QuantizedDense, GivesEachRowOfFloatsItsOwnRange) {
  Dice dice;
  constexpr int64_t depth = 40;
  const Weights weights = dice.bytes_per_channel({20, depth});
  // Rows that 8 bits hold exactly, but only with a scale of their own; then zeros, and a NaN.
  std::vector<float> x(5 * depth);
  for (int64_t i = 0; i < 3 * depth; ++i) {
    const int64_t level = i % depth < 2 ? i % depth * 255 : dice.between(0, 255);
    const int row = static_cast<int>(i / depth);
    x[i] = std::ldexp(static_cast<float>(level - 100 * row), -8 - 3 * row);
  }
  x[4 * depth + 7] = NAN;
  const OwnedTensor input = tensor({5, depth}, x);
  expect_results(Op::quantized_dense, {input, weights.operand}, {},
                 {expected_from(run(Op::dense, {input, weights.plain}))});
}

TEST(Dense, MultipliesOneRowByIntegersInPlace) {
  Dice dice;
  for (int trial = 0; trial < 90; ++trial) {
    const int64_t depth = dice.pick({3, 32, 77});
    const OwnedTensor x = dice.floats({dice.between(1, 2), depth});
    const Weights weights = dice.weights({dice.pick({5, 64, 215}), depth});
    expect_results(Op::dense, {x, weights.operand}, {},
                   {expected_from(run(Op::dense, {x, weights.plain}))});
  }
}

TEST(Quantize, RoundsAndSaturatesAlikeOnEveryTarget) {
  std::vector<float> x = {NAN, INFINITY, -INFINITY, 1e30F};
  std::vector<int8_t> y = {-128, 127, -128, 127};
  for (int quarter = -300; quarter <= 300; ++quarter) {
    x.push_back(static_cast<float>(quarter) / 4);
    y.push_back(static_cast<int8_t>(std::clamp(std::nearbyint(quarter / 2.0) - 3, -128.0, 127.0)));
  }
  const std::vector operands = {tensor({std::ssize(x)}, x), tensor<float>({}, {0.5F}),
                                tensor<int8_t>({}, {-3})};
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    EXPECT_EQ(values<int8_t>(run(Op::quantize, operands, {{"to", i8}}, cpu)), y);
  }
}

TEST(Quantize, DividesExactlyBesideEveryTie) {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const auto digits = static_cast<float>(trial == 0 ? (1 << 24) - 1 : dice.between(1, 1 << 24));
    const float scale = std::ldexp(digits, static_cast<int>(dice.between(-90, 40)));
    std::vector<float> x = {1e9F * scale, -1e9F * scale};
    for (int level = -130; level < 260; ++level) {
      const float tie = (static_cast<float>(level) + 0.5F) * scale;
      x.insert(x.end(), {std::nextafter(tie, -INFINITY), tie, std::nextafter(tie, INFINITY)});
    }
    const ElementType to = dice.flip() ? u8 : i8;
    const std::vector operands = {tensor({std::ssize(x)}, x), tensor<float>({}, {scale}),
                                  random_bytes(dice, {}, to)};
    const auto divided = values<uint8_t>(run(Op::quantize, operands, {{"to", to}}));
    for (const CpuFeatures cpu : cpu_feature_sets()) {
      ASSERT_EQ(values<uint8_t>(run(Op::quantize, operands, {{"to", to}}, cpu)), divided) << scale;
    }
  }
}

}  // namespace
}  // namespace pith::runtime::neural
