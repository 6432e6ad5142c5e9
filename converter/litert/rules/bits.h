// Bitwise operators on i32 and i64. Of them LiteRT has only xor and a shift to the right, on i32.
#pragma once

#include "optimizer/decompose/match.h"

namespace pith::litert {

// and(a, b), or(a, b) or xor(a, b) -> arithmetic around an xor of i32
Results expand_bitwise(const Match& match);
// shift_left(x, n) -> x * 2^n;  shift_right(x, n) -> a quotient, or one whose count is natural
Results expand_shift(const Match& match);

/// Returns the count of a shift, or `width` where that shifts every bit out.
Formula effective_count(const Formula& count, int width);

}  // namespace pith::litert
