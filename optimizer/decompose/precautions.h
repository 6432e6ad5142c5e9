// Some importers compute in float64 only as a precaution, for operators that are all float32. These
// find such a computation, and say it in float32 as precisely as the operator's own formula is.
#pragma once

#include "optimizer/decompose/match.h"

namespace pith {

// cast<f32>(|x|^2 + |v|^2 - 2 x v'), on widened x and v -> sum((x - v)^2), for some rows at a time
Results subtract_for_distances(const Match& match);
// grid_sample(x, grid), where only the grid's arithmetic is float64 -> that arithmetic in float32
Results narrow_grid(const Match& match);

}  // namespace pith
