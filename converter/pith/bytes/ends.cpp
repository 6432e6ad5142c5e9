#include "converter/pith/bytes/ends.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pith::bytes {
namespace {

using enum ElementType;

/// Returns bytes of the other sign that stand for the same floats.
Formula flipped(const Formula& bytes) {
  std::vector<uint8_t> table(256);
  std::iota(table.begin(), table.end(), uint8_t{0x80});
  const ElementType other = bytes.element() == i8 ? u8 : i8;
  return bytes.apply(Op::lookup, {bytes.constant(Constant::copy(other, {256}, table.data()))});
}

}  // namespace

size_t scale_operand(const Node& node) {
  return node.op() == Op::quantized_dense || node.op() == Op::quantized_conv ? 4 : 1;
}

std::optional<Grid> ordinary_grid(const Node& node) {
  const size_t position = scale_operand(node);
  const std::optional<Grid> grid = position == 1 ? grid_of(node) : grid_at(node, position);
  return grid && 0x1p-100 < grid->scale && grid->scale < 0x1p100 ? grid : std::nullopt;
}

std::optional<Source> Source::of(const Node& reader) {
  const std::optional<Grid> grid = ordinary_grid(reader);
  return grid ? std::optional(Source{&reader.input(0), *grid}) : std::nullopt;
}

std::optional<Source> Source::behind(const Value& floats) {
  const Node* dequantize = floats.producer(Op::dequantize);
  return dequantize != nullptr ? of(*dequantize) : std::nullopt;
}

Formula Source::as_signed(Builder& builder) const {
  const Formula given(builder, *bytes);
  return given.element() == i8 ? given : flipped(given);
}

std::optional<Target> Target::of(const Node& quantize) {
  const std::optional<Grid> grid = ordinary_grid(quantize);
  if (!grid) return {};
  Target target{&quantize.input(0), *grid, quantize.output().element()};
  for (const Node* clamp = target.producer();
       clamp != nullptr && clamp->op() == Op::activation && target.absorb(clamp->attributes());
       clamp = target.producer()) {
    target.floats = &clamp->input(0);
  }
  return target;
}

Node* Target::producer() const {
  return floats->only_user() != nullptr ? floats->producer() : nullptr;
}

bool Target::absorb(const Attributes& activation) {
  const auto function = activation.choice<Activation>("activation");
  if (function == Activation::none) return true;
  const float least = activation.real("alpha");
  const float most = function == Activation::relu ? INFINITY : activation.real("beta");
  if ((function != Activation::relu && function != Activation::clamp) || !(least <= most)) {
    return false;
  }
  // The clamps that are here already apply later.
  const int first = grid.byte(function == Activation::relu ? 0 : least);
  std::tie(low, high) =
      std::pair(std::clamp(first, low, high), std::clamp(grid.byte(most), low, high));
  return true;
}

Attributes Target::attributes() const {
  return {{"zero", int64_t{grid.zero_point}}, {"low", int64_t{low}}, {"high", int64_t{high}}};
}

Results Target::finish(const Formula& bytes) const {
  return {element == i8 ? bytes : flipped(bytes)};
}

bool has_few_digits(double number) {
  int exponent = 0;
  const double digits = std::frexp(number, &exponent) * 16;
  return digits == std::floor(digits);
}

bool makes_ties(double factor) { return has_few_digits(factor) && factor != std::floor(factor); }

std::optional<int32_t> multiplier_for(double factor) {
  const double units = std::round(factor / multiplier_unit);
  return std::abs(units) <= INT32_MAX ? std::optional(static_cast<int32_t>(units)) : std::nullopt;
}

}  // namespace pith::bytes
