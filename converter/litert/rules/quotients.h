// Division of 64-bit integers, from what LiteRT has for them: a remainder that floors, sums and
// products that wrap, and casts.
#pragma once

#include "optimizer/ir/bounds.h"
#include "optimizer/ir/formula.h"

namespace pith::litert {

/// Returns the remainder that has the sign of `a`. It takes i32 too.
Formula truncated_remainder(const Formula& a, const Formula& b);

// These round the quotient towards zero, and downwards. For the latter, `b` must be positive.
Formula truncated_quotient(const Formula& a, const Formula& b);
Formula floored_quotient(const Formula& a, const Formula& b);

}  // namespace pith::litert
