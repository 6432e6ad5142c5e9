#include "converter/pith/bytes/grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pith::bytes {
namespace {

using enum ElementType;

const Constant* single_constant(const Value* value) {
  const Constant* constant = value != nullptr ? value->constant() : nullptr;
  return constant != nullptr && constant->count() == 1 ? constant : nullptr;
}

/// Returns bytes of the other sign that stand for the same floats.
Formula flipped(const Formula& bytes) {
  std::vector<uint8_t> table(256);
  std::iota(table.begin(), table.end(), uint8_t{0x80});
  const ElementType other = bytes.element() == i8 ? u8 : i8;
  return bytes.apply(Op::lookup, {bytes.constant(Constant::copy(other, {256}, table.data()))});
}

}  // namespace

int Grid::level_of(float value) const {
  const float level = std::nearbyint(value / scale) + static_cast<float>(zero);
  return static_cast<int>(std::clamp<float>(level, INT8_MIN, INT8_MAX));
}

size_t scale_operand(const Node& node) {
  return node.op() == Op::quantized_dense || node.op() == Op::quantized_conv ? 4 : 1;
}

std::optional<Grid> grid_of(const Node& node) {
  const size_t position = scale_operand(node);
  if (position == 1 && node.op() != Op::quantize && node.op() != Op::dequantize) return {};
  ElementType bytes = node.input(0).element();
  ElementType floats = node.output().element();
  if (node.op() == Op::quantize) std::swap(bytes, floats);
  if (floats != f32 || (bytes != i8 && bytes != u8)) return {};

  const Constant* scale = single_constant(node.optional_input(position));
  const Value* zero_point = node.optional_input(position + 1);
  const Constant* zero = single_constant(zero_point);
  if (scale == nullptr || scale->element() != f32 || (zero_point != nullptr && zero == nullptr) ||
      !(0x1p-100 < scale->real(0) && scale->real(0) < 0x1p100)) {
    return {};
  }
  return Grid{static_cast<float>(scale->real(0)),
              static_cast<int>(zero != nullptr ? zero->integer(0) : 0) - (bytes == u8 ? 128 : 0)};
}

std::optional<Source> Source::of(const Node& reader) {
  const std::optional<Grid> grid = grid_of(reader);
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
  const std::optional<Grid> grid = grid_of(quantize);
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
  const int first = grid.level_of(function == Activation::relu ? 0 : least);
  std::tie(low, high) =
      std::pair(std::clamp(first, low, high), std::clamp(grid.level_of(most), low, high));
  return true;
}

Attributes Target::attributes() const {
  return {{"zero", int64_t{grid.zero}}, {"low", int64_t{low}}, {"high", int64_t{high}}};
}

Results Target::finish(const Formula& bytes) const {
  return {element == i8 ? bytes : flipped(bytes)};
}

bool makes_ties(double factor) {
  int exponent = 0;
  const double digits = std::frexp(factor, &exponent) * 16;
  return digits == std::floor(digits) && factor != std::floor(factor);
}

std::optional<int32_t> multiplier_for(double factor) {
  const double units = std::round(factor / multiplier_unit);
  return std::abs(units) <= INT32_MAX ? std::optional(static_cast<int32_t>(units)) : std::nullopt;
}

}  // namespace pith::bytes
