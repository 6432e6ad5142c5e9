// Tells the folds that would make weights harder to round from those that would not.
//
// Integers have a range for each output channel, so a whole row scales freely, and a column does
// not: the columns that become small would round to zero. Float16 values and ranges also have few
// exponents, which a row must stay within.
#pragma once

#include <span>

#include "optimizer/ir/graph.h"

namespace pith {

/// Whether the weights came as integers, or are still to be rounded.
bool are_narrow(const Constant& weights, const Module& module);

/// Whether the weights round as well as before once each row is multiplied by its factor.
bool can_scale_rows(const Constant& weights, std::span<const float> factors, const Module& module);

}  // namespace pith
