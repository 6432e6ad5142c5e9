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

// dft(x) -> dense(x, the matrix of the transform), or shorter transforms
Results expand_dft(const Match& match);
// conv(x, W) or matmul(x, W) on small integers -> exact float32 products of their digits
Results expand_integer_product(const Match& match);

// resize(x) -> blends of gathered entries
Results expand_resize(const Match& match);
// grid_sample(x, grid) -> a blend of gathered pixels
Results expand_grid_sample(const Match& match);
// max_pool_indices(x) -> arg_max of each window's gathered pixels
Results expand_pool_indices(const Match& match);

// roi_align(x, regions) -> blends of gathered pixels, for some regions at a time
Results expand_roi_align(const Match& match);
// non_max_suppression(boxes, scores) -> one for each class, of its candidates from best to worst
Results expand_suppression(const Match& match);
/// Whether it is such a suppression: of one list of corners, whose scores strictly fall.
bool is_sorted_suppression(const Node& suppression);

// tree_leaves(x, trees) -> a step down all trees at once, for each level
Results expand_trees(const Match& match);
// determinant(x) -> a loop of Gaussian elimination
Results expand_determinant(const Match& match);
// unique(x) -> a stable sort, and a comparison of neighbours
Results expand_unique(const Match& match);

}  // namespace pith
