// Finds how much of the outputs' error each of many causes makes, in a bounded number of trials.
//
// A trial runs the whole model, so one for each layer would take quadratic time. Instead, stretches
// of consecutive items are tried together, and the costliest stretch is halved for as long as
// trials are left. Within a stretch, the items share the error as their local estimates say. So the
// few items that cost much are measured alone, and the estimates matter only where little is at
// stake.
#pragma once

#include <span>
#include <vector>

#include "runtime_stub/base/function_ref.h"
#include "tools/calibrate/countdown.h"

namespace pith::calibrate {

/// Returns the outputs' error where only these items, given by their indices, are inexact. The
/// errors of different items must roughly add up, as `Loss::energy` does.
using MeasureItems = FunctionRef<double(std::span<const size_t> items)>;

inline constexpr size_t usual_trials = 32;

/// Returns each item's error, in the units of `measure`, which it calls at most `most_trials`
/// times. With no more items than that, each is measured alone.
///
/// Neighbours among the items should be alike, by their place in the graph or by their role. Their
/// `estimates` need only be in proportion to the errors of neighbours, as the relative squared
/// error of a layer's own result is. An item whose estimate is 0 is exact, and is never tried.
/// `kinds` is empty, or has a number for each item. Neighbours that differ in it start in different
/// stretches, if there are trials enough.
std::vector<double> attribute_error(std::span<const double> estimates, MeasureItems measure,
                                    const ShowProgress& show = {},
                                    size_t most_trials = usual_trials,
                                    std::span<const size_t> kinds = {});

}  // namespace pith::calibrate
