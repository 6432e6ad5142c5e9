// Loops and sorts on formulas. A step's formulas belong to the loop's body, so it reads an outer
// one as `inner.with(outer)`.
#pragma once

#include "optimizer/ir/formula.h"

namespace pith {

/// Gives the next state, from the turn's number as an i64 scalar and the present state.
using Step = FunctionRef<Formula::List(const Formula& turn, const Formula::List& state)>;

/// Returns the state after `turns` steps. `turns` is one i64.
Formula::List repeat(const Formula& turns, const Formula::List& state, Step step);

/// Gives one or more rows of a result, from `start` on. That is an i64 vector of one element.
using Piece = FunctionRef<Formula(const Formula& start)>;

/// Computes `count` rows piece by piece, so that the temporaries of only one piece exist at a time.
/// `count` and `row_shape` are i64 vectors.
Formula in_pieces(ElementType element, const Formula& count, const Formula& row_shape, Piece piece);

/// A piece's temporaries may have this many elements, or more where the result is larger still.
inline constexpr double piece_elements = 0x1p21;

/// Returns that allowance as a float, in rows of a result that has `count` of them.
Formula piece_room(const Formula& count, const Formula& row_elements);

/// Returns the indices that sort a vector. Of equal entries the earlier comes first. For a
/// permutation, that is its inverse.
Formula ascending_order(const Formula& keys);

}  // namespace pith
