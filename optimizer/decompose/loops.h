// Loops and sorts on formulas. A step's formulas belong to the loop's body, so it reads an outer
// one as `inner.with(outer)`.
#pragma once

#include "optimizer/ir/formula.h"

namespace pith {

/// Gives the next state, from the turn's number as an i64 scalar and the present state.
using Step = FunctionRef<Formula::List(const Formula& turn, const Formula::List& state)>;

/// Returns the state after `turns` steps. `turns` is one i64.
Formula::List repeat(const Formula& turns, const Formula::List& state, Step step);

/// Computes `count` rows piece by piece, so that the temporaries of only one piece exist at a time.
/// `piece` gives one or more rows from `start` on. `count`, `start` and `row_shape` are i64
/// vectors.
Formula in_pieces(ElementType element, const Formula& count, const Formula& row_shape,
                  FunctionRef<Formula(const Formula& start)> piece);

/// A piece's temporaries should have about this many elements.
inline constexpr double piece_elements = 0x1p23;

/// Returns the indices that sort a vector. Of equal entries the earlier comes first. For a
/// permutation, that is its inverse.
Formula ascending_order(const Formula& keys);

}  // namespace pith
