#include "optimizer/ir/grid.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace pith {
namespace {

/// Whether a value is a grid's, but for what float32 arithmetic has done to it.
bool is_at(double point, float value) {
  return std::abs(point - value) <= 0x1p-19 * std::abs(value);
}

std::vector<float> elements_of(const Constant& constant) {
  std::vector<float> values(constant.count());
  constant.read(0, constant.count(), values.data());
  return values;
}

}  // namespace

std::optional<float> common_step(std::span<const float> values, double span, int most) {
  for (int count = most; count > 0; --count) {
    const double step = span / count;
    const auto is_whole = [&](float x) { return is_at(step * std::rint(x / step), x); };
    if (step >= FLT_MIN && std::ranges::all_of(values, is_whole)) return static_cast<float>(step);
  }
  return std::nullopt;
}

Grid Grid::of(ElementType bytes, double scale, int64_t zero_point) {
  return {static_cast<float>(scale), static_cast<int>(zero_point) - offset_of(bytes)};
}

std::optional<Grid> Grid::around(const Constant& constant, double least_step) {
  const std::vector<float> values = elements_of(constant);
  double low = 0;
  double high = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::nullopt;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (high == low) return Grid{least_step > 0 ? static_cast<float>(least_step) : 1, 0};
  const double span = high - low;
  const int most = static_cast<int>(span / std::max(least_step, span / 255.5));
  const double step =
      common_step(values, span, most).value_or(std::max({span / 255, least_step, double{FLT_MIN}}));
  return Grid{static_cast<float>(step), static_cast<int>(std::rint(-low / step)) - 128};
}

int Grid::zero_point_in(ElementType bytes) const { return zero_point + offset_of(bytes); }

double Grid::reach() const { return std::max(-value(-128), value(127)); }

int Grid::byte(float value) const {
  if (std::isnan(value)) return INT8_MIN;
  const float steps = std::rint(value / scale);
  return static_cast<int>(std::clamp(steps + static_cast<float>(zero_point), -128.0F, 127.0F));
}

double Grid::error(const Constant& constant) const {
  double most = 0;
  for (const float x : elements_of(constant)) most = std::max(most, std::abs(value(byte(x)) - x));
  return most;
}

bool Grid::holds(const Constant& constant) const {
  return std::ranges::all_of(elements_of(constant),
                             [&](float x) { return is_at(value(byte(x)), x); });
}

Constant Grid::quantized(const Constant& floats, ElementType bytes) const {
  std::vector<double> numbers = floats.reals();
  for (double& number : numbers) number = byte(static_cast<float>(number)) + offset_of(bytes);
  return Constant::of_reals(bytes, floats.shape(), numbers);
}

Constant Grid::dequantized(const Constant& bytes) const {
  std::vector<double> numbers = bytes.reals();
  for (double& number : numbers) number = (number - zero_point_in(bytes.element())) * scale;
  return Constant::of_reals(ElementType::f32, bytes.shape(), numbers);
}

}  // namespace pith
