// Larger operators on float64, in terms of the sums and products that SoftDouble computes. Each of
// those takes over a hundred operators, so the formulas repeat them in loops. All decline under
// `--math fast`.
#pragma once

#include "optimizer/decompose/match.h"

namespace pith::litert {

/// Whether the node's data are float64, and must stay so.
bool keeps_doubles(const Match& match);

// reduce_sum(x) or reduce_mean(x) -> a loop that adds the halves of what is left
Results sum_doubles(const Match& match);
// matmul(a, b) -> a loop that adds the products of a column and a row
Results multiply_doubles(const Match& match);
// exp(x), log(x), mod(a, b), sigmoid(x), relu(x) or a clamp -> a formula
Results expand_on_doubles(const Match& match);
// cast<f32>(sin(x)) -> sin(cast<f32>(rem(x, 2 pi))), and likewise with cos
Results reduce_angles(const Match& match);
// random(shape) {uniform} -> the leading bits of three draws of float32
Results draw_doubles(const Match& match);

}  // namespace pith::litert
