// Whatever the inputs and weights, each output of a 3 by 3 convolution is as accurate as the terms
// of its own window allow.
#include <cfloat>
#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

constexpr int64_t side = 22;
constexpr int64_t inputs = 27;
constexpr int64_t outputs = 20;

struct Pixel {
  int64_t row;
  int64_t column;
  int64_t channel;
};

struct Weight {
  int64_t filter;
  int64_t tap;
  int64_t channel;
};

/// Starts with random inputs and weights, on which Winograd's method serves every output.
class ConvolutionByPatches : public testing::Test {
 protected:
  void change_pixels(const std::function<float(float, Pixel)>& change) const {
    for (int64_t i = 0; i < x.count(); ++i) {
      x.as<float>()[i] =
          change(x.as<float>()[i], {i / inputs / side, i / inputs % side, i % inputs});
    }
  }

  void change_weights(const std::function<float(float, Weight)>& change) const {
    for (int64_t i = 0; i < w.count(); ++i) {
      w.as<float>()[i] = change(w.as<float>()[i], {i / inputs / 9, i / inputs % 9, i % inputs});
    }
  }

  /// Each output must be within this many roundings of the sum of its terms' magnitudes.
  void expect_within(double roundings) const {
    Expected y{{1, side, side, outputs}};
    for (int64_t i = 0; i < side * side * outputs; ++i) {
      double sum = 0;
      double magnitudes = 0;
      for (int64_t tap = 0; tap < 9; ++tap) {
        const int64_t row = i / outputs / side + tap / 3 - 1;
        const int64_t column = i / outputs % side + tap % 3 - 1;
        if (row < 0 || row >= side || column < 0 || column >= side) continue;
        const float* pixel = x.as<float>() + (row * side + column) * inputs;
        const float* weights = w.as<float>() + (i % outputs * 9 + tap) * inputs;
        for (int64_t channel = 0; channel < inputs; ++channel) {
          sum += double{pixel[channel]} * weights[channel];
          magnitudes += std::abs(double{pixel[channel]} * weights[channel]);
        }
      }
      y.values.push_back(sum);
      y.scales.push_back(magnitudes);
    }
    expect_results(Op::conv, {x, w}, padded, {y}, roundings * FLT_EPSILON);
  }

  static bool is_in_hole(Pixel at) {
    return at.row >= 5 && at.row < 12 && at.column >= 6 && at.column < 15;
  }

  static constexpr double few = 32;
  const Attributes padded{{"pads", std::vector<int64_t>{1, 1, 1, 1}}};
  Dice dice;
  OwnedTensor x = dice.floats({1, side, side, inputs});
  OwnedTensor w = dice.floats({outputs, 3, 3, inputs});
};

TEST_F(ConvolutionByPatches, TakesOrdinaryPixelsByWinogradsMethod) {
  expect_within(few);
  // Only that method lets a pixel outside a window change the last bits of its sum.
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    const auto first_pixel = [&] {
      const std::vector<float> y = values<float>(run(Op::conv, {x, w}, padded, cpu));
      return std::vector(y.begin() + (side + 1) * outputs, y.begin() + (side + 2) * outputs);
    };
    const std::vector<float> before = first_pixel();
    change_pixels([](float value, Pixel at) { return at.row == 3 ? -value : value; });
    EXPECT_EQ(first_pixel() == before, cpu.is_scalar());
  }
}

TEST_F(ConvolutionByPatches, KeepsAWindowOfZerosZero) {
  change_pixels([](float value, Pixel at) { return is_in_hole(at) ? 0 : value; });
  expect_within(few);
}

TEST_F(ConvolutionByPatches, KeepsAnOddPixelToItsOwnWindows) {
  for (const float odd : {30.0F, 1e3F, 1e9F, 1e38F, INFINITY, NAN}) {
    x.as<float>()[(9 * side + 10) * inputs + 26] = odd;
    expect_within(few);
  }
}

TEST_F(ConvolutionByPatches, RoundsEachSideOfAnEdgeOnItsOwnScale) {
  change_weights([](float value, Weight) { return std::abs(value); });
  for (int step = 0; step < 12; ++step) {
    change_pixels([](float value, Pixel at) { return std::abs(value) * (is_in_hole(at) ? 1 : 2); });
    expect_within(few);
  }
}

TEST_F(ConvolutionByPatches, AgreesOnScatteredInputs) {
  for (int step = 0; step < 7; ++step) {
    change_pixels([&](float value, Pixel) { return dice.flip() ? value : 0; });
    expect_within(few);
  }
}

TEST_F(ConvolutionByPatches, AgreesOnWideRanges) {
  for (int step = 0; step < 5; ++step) {
    change_pixels([&](float value, Pixel) { return std::ldexp(value, dice.between(-6, 6)); });
    expect_within(few);
  }
}

TEST_F(ConvolutionByPatches, KeepsSumsOfWholeNumbersExact) {
  change_pixels([](float value, Pixel) { return std::round(value * 100); });
  change_weights([](float value, Weight) { return std::round(value * 5); });
  expect_within(0);
}

TEST_F(ConvolutionByPatches, WeighsAChannelByItsWeights) {
  change_pixels([](float value, Pixel at) { return at.channel < 20 ? value * 1e6F : value; });
  change_weights([](float value, Weight at) { return at.channel < 20 ? value / 1e6F : value; });
  x.as<float>()[(9 * side + 10) * inputs + 26] = 1e5F;
  expect_within(few);
}

TEST_F(ConvolutionByPatches, ReliesOnNoChannelThatAFilterLeavesOut) {
  change_pixels([](float value, Pixel at) { return at.channel < 3 && is_in_hole(at) ? 0 : value; });
  change_weights(
      [](float value, Weight at) { return at.filter == 17 && at.channel >= 3 ? 0 : value; });
  expect_within(few);
}

TEST_F(ConvolutionByPatches, ReliesOnNoChannelWithMaskedTaps) {
  change_pixels([](float value, Pixel at) {
    return at.row == 9 && at.column == 10 && at.channel < 14 ? 1.1e6F : value;
  });
  change_weights([](float value, Weight at) {
    return at.filter == 3 && at.channel < 14 && at.tap >= 6 ? 0 : value;
  });
  expect_within(few);
}

TEST_F(ConvolutionByPatches, KeepsSubnormalWeights) {
  change_pixels([](float value, Pixel) { return value * 1e10F; });
  change_weights([](float value, Weight) { return value * 1e-41F; });
  expect_within(few);
}

TEST_F(ConvolutionByPatches, ReliesOnNoTapThatAFilterLeavesOut) {
  change_pixels([](float value, Pixel at) { return at.row % 3 + at.column % 3 == 0 ? value : 0; });
  change_pixels([](float value, Pixel) { return value == 0 ? 0 : std::copysign(1.1F, value); });
  change_weights([](float value, Weight at) { return at.filter == 2 && at.tap == 4 ? 0 : value; });
  expect_within(few);
}

}  // namespace
}  // namespace pith::runtime::neural
