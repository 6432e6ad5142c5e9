// Some importers compute in float64 only as a precaution, for operators that are all float32. These
// find such a computation, and say it in float32 as precisely as the operator's own formula is.
#pragma once

#include "optimizer/decompose/match.h"

namespace pith {

// cast<f32>(|x|^2 + |v|^2 - 2 x v'), on widened x and v -> sum((x - v)^2), for some rows at a time
Results subtract_for_distances(const Match& match);

/// Builds a value again in float32, as a deformable convolution's grid allows. Returns null unless
/// it comes from constants and from values of other types, by at most `depth` sums, products and
/// moves.
Value* in_float32(Builder& builder, Value& value, int depth);

}  // namespace pith
