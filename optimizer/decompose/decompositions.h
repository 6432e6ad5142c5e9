// Primitives in terms of simpler ones, for formats that lack them. A back end makes rules of those
// that it needs, as `rule(..., expand_norm)`. Each declines what it cannot express.
#pragma once

#include "optimizer/decompose/match.h"

namespace pith {

// erf(x), atan(x), asin(x), cosh(x), sinh(x), reciprocal(x) or is_nan(x) -> a formula
Results expand_function(const Match& match);
// rem(a, b) -> mod(|a|, |b|), with the sign of a
Results expand_remainder(const Match& match);
// pow(x, n) -> x * x * ..., or pow(x, cast(n))
Results expand_power(const Match& match);
// abs(x), sign(x), not(x) or prelu(x, s) on integers -> comparisons and arithmetic
Results expand_on_integers(const Match& match);

// layer_norm(x, s, b) -> d * pow(mean(d * d) + epsilon, -0.5) * s + b, for d = x - mean(x)
Results expand_norm(const Match& match);
// attention(q, k, v, mask) -> matmul(softmax(matmul(q * scale, k') + mask), v)
Results expand_attention(const Match& match);
// rotary(x, cos, sin) -> x * cos + turned(x) * sin
Results expand_rotary(const Match& match);
// lstm(x, W, R), or gru -> its steps, one after the other or in a loop
Results expand_recurrence(const Match& match);
// dft(x) -> dense(x, the matrix of the transform)
Results expand_dft(const Match& match);

// resize(x) -> blends of gathered entries
Results expand_resize(const Match& match);
// grid_sample(x, grid) -> a blend of gathered pixels
Results expand_grid_sample(const Match& match);
// non_max_suppression(boxes, scores) -> a loop over the classes, and in it one over the best boxes
Results expand_suppression(const Match& match);

}  // namespace pith
