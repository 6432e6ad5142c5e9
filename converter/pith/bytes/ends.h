// The ends of a run of float operators between bytes, and the multipliers that join them.
#pragma once

#include <optional>

#include "optimizer/decompose/match.h"
#include "optimizer/ir/byte_runs.h"

namespace pith::bytes {

/// Returns where a quantize, a dequantize or a quantized product has its scale. Its zero point
/// follows.
size_t scale_operand(const Node& node);

/// Returns the grid of such a node, unless its scale is so extreme that floats would overflow or
/// vanish where integers do not.
std::optional<Grid> ordinary_grid(const Node& node);

/// Bytes that a node turns into floats.
struct Source {
  static std::optional<Source> of(const Node& reader);
  /// Finds the `dequantize` behind floats.
  static std::optional<Source> behind(const Value& floats);

  Formula as_signed(Builder& builder) const;

  Value* bytes;
  Grid grid;
};

/// A `quantize`, with any clamps just before it.
struct Target {
  static std::optional<Target> of(const Node& quantize);

  /// Returns the node that makes the floats, if nothing else reads them.
  Node* producer() const;
  /// Takes an activation into the bounds, unless it is no clamp.
  bool absorb(const Attributes& activation);
  bool clamps() const { return low > INT8_MIN || high < INT8_MAX; }

  /// Returns the attributes of PITH_REQUANTIZATION.
  Attributes attributes() const;
  /// Gives signed bytes the type of the `quantize`'s result.
  Results finish(const Formula& bytes) const;

  Value* floats;
  Grid grid;
  ElementType element;
  int low = INT8_MIN;
  int high = INT8_MAX;
};

/// Whether four binary digits spell it, as they do a power of two.
bool has_few_digits(double number);

/// Whether a factor has so few digits that its products with whole numbers often lie halfway
/// between two. Requantization rounds those up, and `quantize` to even.
bool makes_ties(double factor);

/// A factor is this many times its multiplier's unit.
inline constexpr double multiplier_unit = 0x1p-31;

/// Returns nothing unless the factor is within (-1, 1).
std::optional<int32_t> multiplier_for(double factor);

/// How far, in steps of the result, integers may be from the floats before either is rounded.
inline constexpr double most_error = 0x1p-10;

}  // namespace pith::bytes
