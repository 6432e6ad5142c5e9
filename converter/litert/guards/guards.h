// LiteRT's kernels go wrong at the edges: on empty tensors, on infinities and on very long sums.
// These passes put operators around those that may meet such a case. None could be a rule, since
// each would apply to its own result.
#pragma once

#include "optimizer/ir/formula.h"

namespace pith::litert {

/// Gives an entry to each empty axis that a kernel cannot take, and crops the results again.
void guard_empty_tensors(const Module& module);

/// Keeps the infinities and NaNs that an output or a test would show. Layers must still be whole.
void guard_infinities(const Module& module);

/// Cuts each sum or mean of floats that may have many terms into short ones.
void split_long_sums(const Module& module);

/// Multiplies by a positive number. Unlike LiteRT's own product, it can give an infinity.
Formula scaled_without_bounds(const Formula& x, double factor);

}  // namespace pith::litert
