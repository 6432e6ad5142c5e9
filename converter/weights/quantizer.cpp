#include "converter/weights/quantizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "converter/weights/directed_rounding.h"
#include "converter/weights/half_floats.h"
#include "converter/weights/range_search.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

using enum ElementType;

/// How many elements are read at a time.
constexpr int64_t piece_elements = int64_t{1} << 16;

Constant in_halves(const Constant& matrix) {
  return Constant::derived(f32, matrix.shape(), [matrix](int64_t first, int64_t count, void* out) {
    matrix.read(first, count, out);
    for (float& value : std::span(static_cast<float*>(out), count)) value = rounded_to_f16(value);
  });
}

/// A recipe for the integers of a matrix whose rows are cut into blocks, each with its parameters.
class Rounding {
 public:
  Rounding(const Constant& matrix, int64_t block, const Levels& levels, const Quantizer& settings)
      : matrix_(matrix),
        columns_(matrix.count() / matrix.shape()[0]),
        block_(block),
        blocks_((columns_ + block - 1) / block),
        tap_step_(settings.has_window ? matrix.shape().back() : columns_),
        levels_(levels),
        directions_(settings.directions) {
    parameters_.reserve(matrix.shape()[0] * blocks_);
    for_each_row(0, matrix.shape()[0], [&](int64_t row, std::span<const float> weights) {
      for (int64_t i = 0; i < blocks_; ++i) {
        float& scale = parameters_.emplace_back(search_range(block_of(weights, i), levels_)).scale;
        if (!settings.least_scales.empty()) scale = std::max(scale, settings.least_scales[row]);
      }
    });
  }

  QuantizationParameters parameters(int64_t index) const { return parameters_[index]; }

  void read(int64_t first, int64_t count, uint8_t* bytes) const {
    std::vector<float> integers(columns_);
    const int64_t last_row = (first + count + columns_ - 1) / columns_;
    for_each_row(first / columns_, last_row, [&](int64_t row, std::span<const float> weights) {
      const QuantizationParameters* row_parameters = &parameters_[row * blocks_];
      for (int64_t i = 0; i < blocks_; ++i) {
        round_to_levels(block_of(weights, i), row_parameters[i], levels_, &integers[i * block_]);
      }
      for (int64_t channel = 0; tap_step_ < columns_ && channel < tap_step_; ++channel) {
        cancel_over_taps(weights, row_parameters, channel, integers);
      }
      if (!directions_.empty()) {
        cancel_along(directions_, tap_step_, weights, *row_parameters, levels_, integers);
      }
      const int64_t start = row * columns_;
      bytes = std::transform(integers.begin() + std::max<int64_t>(first - start, 0),
                             integers.begin() + std::min(first + count - start, columns_), bytes,
                             [](float q) { return static_cast<uint8_t>(static_cast<int>(q)); });
    });
  }

 private:
  std::span<const float> block_of(std::span<const float> row, int64_t index) const {
    return row.subspan(index * block_, std::min(block_, columns_ - index * block_));
  }

  void for_each_row(int64_t first, int64_t last,
                    FunctionRef<void(int64_t, std::span<const float>)> visit) const {
    const int64_t step = std::min(piece_elements / columns_ + 1, last - first);
    std::vector<float> piece(step * columns_);
    for (; first < last; first += step) {
      const int64_t rows = std::min(step, last - first);
      matrix_.read(first * columns_, rows * columns_, piece.data());
      for (int64_t i = 0; i < rows; ++i) {
        visit(first + i, std::span(piece).subspan(i * columns_, columns_));
      }
    }
  }

  /// Where one input channel's taps see values with a correlation of 1/2, the output's error is the
  /// sum of their squared errors plus the square of their sum. This rounds taps the other way for
  /// as long as that falls.
  void cancel_over_taps(std::span<const float> weights,
                        const QuantizationParameters* row_parameters, int64_t channel,
                        std::span<float> integers) const {
    const auto error_at = [&](int64_t i, QuantizationParameters parameters) {
      return parameters.scale * integers[i] + parameters.offset - weights[i];
    };
    // The moves are bounded, since a long window is no longer one correlated patch.
    for (int moves = 0; moves < 4; ++moves) {
      float sum = 0;
      for (int64_t i = channel; i < columns_; i += tap_step_)
        sum += error_at(i, row_parameters[i / block_]);
      const float direction = sum > 0 ? -1 : 1;
      float* best = nullptr;
      float best_gain = 0;
      for (int64_t i = channel; i < columns_; i += tap_step_) {
        const QuantizationParameters parameters = row_parameters[i / block_];
        const float change = direction * parameters.scale;
        const float gain = -change * (error_at(i, parameters) + sum + change);
        const auto moved = static_cast<int>(integers[i] + direction);
        if (gain > best_gain && levels_.lowest <= moved && moved <= levels_.highest) {
          best = &integers[i];
          best_gain = gain;
        }
      }
      if (best == nullptr) return;
      *best += direction;
    }
  }

  Constant matrix_;
  int64_t columns_;
  int64_t block_;
  int64_t blocks_;
  /// The distance between one input channel's taps.
  int64_t tap_step_;
  Levels levels_;
  std::vector<float> directions_;
  std::vector<QuantizationParameters> parameters_;
};

/// Returns a block of at most `wanted` consecutive columns, as extents along each axis. It keeps
/// within one axis, so it is whole rows where no multiple of 8 columns does that.
Shape block_shape(const Shape& shape, int64_t wanted) {
  Shape block = shape;
  block[0] = 1;
  for (int64_t columns = std::min(wanted, element_count(block)); columns >= 8; --columns) {
    if (columns == element_count(block)) break;
    if (columns % 8 != 0) continue;
    int64_t inner = 1;
    size_t axis = shape.size() - 1;
    while (columns >= inner * shape[axis]) inner *= shape[axis--];
    if (columns % inner != 0 || (axis > 1 && shape[axis] % (columns / inner) != 0)) continue;
    std::fill_n(block.begin(), axis, 1);
    block[axis] = columns / inner;
    break;
  }
  return block;
}

Constant in_integers(const Constant& matrix, const Quantizer& settings, float largest) {
  const Shape block = block_shape(matrix.shape(), settings.precision.block);
  const int64_t length = element_count(block);
  const int bits = settings.precision.bits;
  const bool is_byte = bits == 8;
  // Beside 8 bits, a half's rounding would be a good part of a step.
  const bool half_parameters = !is_byte && 0x1p-8F <= largest && largest <= largest_f16 / 2;
  const int highest = (1 << (is_byte || settings.symmetric ? bits - 1 : bits)) - 1;
  const int lowest = is_byte && settings.symmetric ? -highest : highest + 1 - (1 << bits);
  const auto rounding = std::make_shared<const Rounding>(
      matrix, length, Levels{lowest, highest, settings.symmetric, half_parameters}, settings);

  Shape counts = matrix.shape();
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    counts[axis] = (counts[axis] + block[axis] - 1) / block[axis];
  }
  const auto parameters = [&](float QuantizationParameters::* member) {
    return Constant::derived(f32, counts, [=](int64_t first, int64_t count, void* out) {
      auto* values = static_cast<float*>(out);
      for (int64_t i = 0; i < count; ++i) values[i] = rounding->parameters(first + i).*member;
    });
  };
  const auto integers = [rounding](int64_t first, int64_t count, void* out) {
    rounding->read(first, count, static_cast<uint8_t*>(out));
  };
  const ElementType element =
      *element_type_named(fmt::format("{}{}", lowest < 0 ? 'i' : 'u', bits));
  Quantization result{Constant::derived(element, matrix.shape(), integers), block,
                      parameters(&QuantizationParameters::scale)};
  if (!settings.symmetric) result.minimums = parameters(&QuantizationParameters::offset);
  return Constant::dequantized(std::move(result));
}

}  // namespace

float largest_magnitude(const Constant& matrix) {
  int32_t largest = 0;
  std::vector<int32_t> bits;
  for (int64_t first = 0; first < matrix.count(); first += piece_elements) {
    bits.resize(std::min(piece_elements, matrix.count() - first));
    matrix.read(first, std::ssize(bits), bits.data());
    for (const int32_t each : bits) largest = std::max(largest, each & INT32_MAX);
  }
  return std::bit_cast<float>(largest);
}

Quantizer::Result Quantizer::operator()(const Constant& matrix) const {
  if (precision == precisions::f32) return {matrix, precision};
  const float largest = largest_magnitude(matrix);
  const auto kept = [&](std::string_view why) {
    return Result{matrix, precisions::f32,
                  fmt::format("its largest value, {:g}, {}", largest, why)};
  };
  if (precision.is_integer()) {
    const bool in_range = largest == 0 || (0x1p-100F < largest && largest < 0x1p100F);
    return in_range ? Result{in_integers(matrix, *this, largest), precision}
                    : kept("is beyond what integers can be scaled to");
  }
  if (!(largest <= largest_f16)) return kept("does not fit float16");
  if (is_too_small_for_f16(largest)) return kept("is too small for float16");
  return {in_halves(matrix), precision};
}

}  // namespace pith
