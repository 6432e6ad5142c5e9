// The operators from i8 to i8, which must give exactly what operators.def says on every target.
#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

using enum ElementType;

OwnedTensor random_bytes(Dice& dice, const Shape& shape) {
  std::vector<int8_t> bytes(element_count(shape));
  // The ends of the range are where narrow sums would saturate.
  for (int8_t& byte : bytes) {
    byte = static_cast<int8_t>(dice.flip() ? dice.between(-128, 127) : dice.pick({-128, 127}));
  }
  return tensor(shape, bytes);
}

/// Returns x - zero as doubles, in which sums of products are exact.
OwnedTensor centred(const OwnedTensor& x, int64_t zero = 0) {
  std::vector<double> numbers;
  for (const int8_t byte : values<int8_t>(x)) numbers.push_back(static_cast<double>(byte - zero));
  return tensor(x.shape, numbers);
}

std::vector<int64_t> list(Dice& dice, int64_t least, int64_t most, size_t count) {
  std::vector<int64_t> entries(count);
  for (int64_t& entry : entries) entry = dice.between(least, most);
  return entries;
}

struct Requantizer {
  explicit Requantizer(Dice& dice)
      : zero(dice.between(-128, 127)),
        low(dice.flip() ? -128 : dice.between(-128, -40)),
        high(dice.flip() ? 127 : dice.between(40, 127)) {}

  double operator()(int64_t sum, int64_t multiplier) const {
    return static_cast<double>(
        std::clamp(((sum * multiplier + (1 << 30)) >> 31) + zero, low, high));
  }
  Attributes attributes() const { return {{"zero", zero}, {"low", low}, {"high", high}}; }

  int64_t zero;
  int64_t low;
  int64_t high;
};

OwnedTensor in_panels(const OwnedTensor& bytes) {
  struct Packed {
    Encoding encoding{i8};
    std::vector<int8_t> panels;
  };
  const auto packed = std::make_shared<Packed>();
  const int64_t columns = bytes.count() / bytes.shape[0];
  const int64_t panel_bytes = packed->encoding.panel_bytes(columns);
  packed->encoding.block = panel_bytes / panel_rows;
  packed->panels.resize(panel_count(bytes.shape[0]) * panel_bytes);
  for (int64_t i = 0; i < bytes.count(); ++i) {
    const auto [row, column] = std::div(i, columns);
    const int64_t word = column / 4 * panel_rows + row % panel_rows;
    packed->panels[row / panel_rows * panel_bytes + 4 * word + column % 4] = bytes.as<int8_t>()[i];
  }
  OwnedTensor operand = bytes;
  operand.element = f32;
  operand.memory = packed;
  operand.data = packed->panels.data();
  operand.encoding = &packed->encoding;
  return operand;
}

/// `sums` is the product of x - `x_zero` and the weights.
void check_product(Dice& dice, Op op, const OwnedTensor& x, int64_t x_zero,
                   const OwnedTensor& weights, const Attributes& window, const OwnedTensor& sums) {
  const int64_t channels = weights.shape[0];
  const int64_t columns = weights.count() / channels;
  const int64_t padded = panel_count(channels) * panel_rows;
  std::vector<int32_t> bias(padded);
  std::vector<int32_t> multipliers(padded);
  std::vector<int32_t> weight_sums(padded);
  for (int64_t i = 0; i < weights.count(); ++i) weight_sums[i / columns] += weights.as<int8_t>()[i];
  for (int64_t i = 0; i < channels; ++i) {
    bias[i] = static_cast<int32_t>(dice.between(-9999, 9999));
    const double usual = dice.between(-999, 9999) * 0x1p11 / std::sqrt(columns);
    multipliers[i] = static_cast<int32_t>(dice.between(0, 9) > 0 ? usual : INT32_MAX);
  }
  const Requantizer requantize(dice);
  Expected expected{sums.shape};
  for (int64_t i = 0; i < sums.count(); ++i) {
    expected.values.push_back(requantize(std::llround(sums.as<double>()[i]) + bias[i % channels],
                                         multipliers[i % channels]));
  }
  expect_results(op,
                 {x, in_panels(weights), tensor({padded}, bias), tensor({padded}, multipliers),
                  tensor({padded}, weight_sums)},
                 window.with(requantize.attributes()).with({{"x_zero", x_zero}}), {expected}, 0);
}

TEST(BytesToBytes, DenseIsExactOnEveryTile) {
  Dice dice;
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 11, 12, 200}) {
    for (const int64_t channels : {1, 16, 24, 48, 77, 144}) {
      const int64_t depth = dice.pick({1, 4, 8, 24, 37, 64, 132});
      const OwnedTensor x = random_bytes(dice, {rows, depth});
      const OwnedTensor weights = random_bytes(dice, {channels, depth});
      const int64_t zero = dice.between(-128, 127);
      check_product(dice, Op::integer_dense, x, zero, weights, {},
                    run(Op::matmul, {centred(x, zero), centred(weights)}, {{"transpose_b", true}}));
    }
  }
}

TEST(BytesToBytes, DenseIsExactWhereFewInputsAreFarFromZero) {
  Dice dice;
  for (const int64_t zero : {-128, -90, 0, 70, 127}) {
    const OwnedTensor x = random_bytes(dice, {31, 140});
    const int64_t middle = std::clamp<int64_t>(zero, -64, 64);
    for (int8_t& byte : std::span(x.as<int8_t>(), x.count())) {
      if (dice.between(0, 80) > 0) byte = static_cast<int8_t>(middle + byte / 2);
    }
    const OwnedTensor weights = random_bytes(dice, {100, 140});
    check_product(dice, Op::integer_dense, x, zero, weights, {},
                  run(Op::matmul, {centred(x, zero), centred(weights)}, {{"transpose_b", true}}));
  }
}

TEST(BytesToBytes, DenseIsExactOnBothSidesOfSevenBits) {
  Dice dice;
  const OwnedTensor x = tensor({7, 8}, std::vector<int8_t>(56, 127));
  for (const int usual : {-64, 64}) {
    for (const int last : {usual, usual + usual / 4}) {
      std::vector<int8_t> bytes(size_t{32} * 8, static_cast<int8_t>(usual));
      bytes.back() = static_cast<int8_t>(last);
      // The other columns cancel most of the sum, so that it stays within the result's range.
      for (size_t i = 0; i < bytes.size(); i += 8) std::fill_n(&bytes[i], 4, -usual);
      const OwnedTensor weights = tensor({32, 8}, bytes);
      check_product(dice, Op::integer_dense, x, -128, weights, {},
                    run(Op::matmul, {centred(x, -128), centred(weights)}, {{"transpose_b", true}}));
    }
  }
}

Attributes random_window(Dice& dice) {
  return {{"strides", list(dice, 1, 2, 2)},
          {"dilations", list(dice, 1, dice.between(1, 2), 2)},
          {"pads", list(dice, 0, dice.pick({0, 3}), 4)}};
}

TEST(BytesToBytes, ConvIsExactWithPadsStridesAndGroups) {
  Dice dice;
  for (int trial = 0; trial < 80; ++trial) {
    const int64_t groups = dice.pick({1, 1, 3});
    const int64_t depth = dice.pick({1, 3, 8, 24});
    const int64_t most_taps = dice.pick({1, 3, 3});
    const OwnedTensor x = random_bytes(
        dice, {dice.between(1, 2), dice.between(5, 8), dice.between(5, 14), depth * groups});
    const OwnedTensor weights =
        random_bytes(dice, {groups * dice.pick({5, 16, 35}), dice.between(1, most_taps),
                            dice.between(1, most_taps), depth});
    const Attributes window =
        (dice.between(0, 3) > 0 ? random_window(dice) : Attributes()).with({{"groups", groups}});
    const int64_t zero = dice.between(-128, 127);
    check_product(dice, Op::integer_conv, x, zero, weights, window,
                  run(Op::conv, {centred(x, zero), centred(weights)}, window));
  }
}

TEST(BytesToBytes, DepthwiseIsExact) {
  Dice dice;
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t channels = dice.pick({1, 3, 16, 24, 37});
    const int64_t height = dice.between(1, 5);
    const int64_t width = dice.between(1, 4);
    const OwnedTensor x =
        random_bytes(dice, {dice.between(1, 2), 9, dice.pick({7, 8, 13, 270}), channels});
    const OwnedTensor weights = random_bytes(dice, {channels, height, width, 1});
    const int64_t groups = (height + 3) / 4;
    const OwnedTensor taller =
        run(Op::pad, {weights, integers({0, 0, 0, 0, 0, 4 * groups - height, 0, 0})});
    OwnedTensor split = taller;
    split.shape = {channels, groups, 4, width};
    const OwnedTensor stored =
        run(Op::transpose, {split}, {{"permutation", std::vector<int64_t>{0, 1, 3, 2}}});
    const Attributes window = random_window(dice);
    const int64_t zero = dice.between(-128, 127);
    check_product(
        dice, Op::integer_depthwise, x, zero, stored,
        window.with({{"window", std::vector{height, width}}}),
        run(Op::conv, {centred(x, zero), centred(weights)}, window.with({{"groups", channels}})));
  }
}

TEST(BytesToBytes, SumsAndProductsAreExact) {
  Dice dice;
  for (const int64_t count : {1, 7, 16, 50, 333}) {
    const OwnedTensor a = random_bytes(dice, {2, count});
    const OwnedTensor b = random_bytes(dice, {count});
    const Requantizer requantize(dice);
    const int64_t multiplier = dice.between(1 << 15, 1 << 16);
    Expected sums{a.shape};
    Expected products{a.shape};
    for (int64_t i = 0; i < a.count(); ++i) {
      const int64_t x = int64_t{a.as<int8_t>()[i]};
      const int64_t y = int64_t{b.as<int8_t>()[i % count]};
      sums.values.push_back(requantize(x * 32767 - y * 20001 + 77777, multiplier));
      products.values.push_back(requantize((x + 128) * (y - 127), multiplier << 7));
    }
    expect_results(Op::integer_add, {a, b},
                   requantize.attributes().with({{"a_factor", 32767},
                                                 {"b_factor", -20001},
                                                 {"bias", 77777},
                                                 {"multiplier", multiplier}}),
                   {sums}, 0);
    expect_results(Op::integer_mul, {a, b},
                   requantize.attributes().with(
                       {{"a_zero", -128}, {"b_zero", 127}, {"multiplier", multiplier << 7}}),
                   {products}, 0);
  }
}

TEST(BytesToBytes, LookupReachesEveryEntry) {
  Dice dice;
  const OwnedTensor table = random_bytes(dice, {256});
  std::vector<int8_t> x(256 + 70);
  Expected expected{{std::ssize(x)}};
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<int8_t>(i * 7);
    expected.values.push_back(table.as<int8_t>()[i * 7 % 256]);
  }
  expect_results(Op::lookup, {tensor(expected.shape, x), table}, {}, {expected}, 0);
}

Expected rounded(const OwnedTensor& doubles, double scale, int64_t zero) {
  Expected expected{doubles.shape};
  for (const double value : values<double>(doubles)) {
    expected.values.push_back(std::clamp(std::nearbyint(value * scale) + zero, -128.0, 127.0));
  }
  return expected;
}

TEST(BytesToBytes, PoolsRoundTiesToEven) {
  Dice dice;
  for (int trial = 0; trial < 40; ++trial) {
    const OwnedTensor x = random_bytes(dice, {2, 7, 9, dice.pick({3, 12, 16, 70, 128})});
    const Attributes window =
        random_window(dice).with({{"window", list(dice, 1, 3, 2)}, {"ceil", dice.flip()}});
    expect_results(Op::integer_max_pool, {x}, window,
                   {rounded(run(Op::max_pool, {centred(x)}, window), 1, 0)}, 0);
    const Attributes counting = window.with({{"count_pads", dice.flip()}});
    expect_results(Op::integer_average_pool, {x},
                   counting.with({{"scale", 2.0F}, {"x_zero", 9}, {"zero", -5}}),
                   {rounded(run(Op::average_pool, {centred(x, 9)}, counting), 2, -5)}, 0);
  }
}

TEST(BytesToBytes, MeanTakesAnyNumberOfPositions) {
  Dice dice;
  for (const Shape& shape : {Shape{2, 7, 7, 40}, Shape{3, 1, 16}, Shape{1, 70001, 2}}) {
    const OwnedTensor x = random_bytes(dice, shape);
    const OwnedTensor axes = shape.size() == 4 ? integers({1, 2}) : integers({1});
    expect_results(Op::integer_mean, {x}, {{"scale", 4.0F}, {"x_zero", -9}, {"zero", 3}},
                   {rounded(run(Op::reduce_mean, {centred(x, -9), axes}), 4, 3)}, 0);
  }
}

}  // namespace
}  // namespace pith::runtime::neural
