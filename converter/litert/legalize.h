// Rewrites an optimized module until each node is one LiteRT operator. The result is IR like any
// other, which Pith's own runtime can run.
#pragma once

#include <span>

#include "optimizer/optimize.h"

namespace pith::litert {

/// Returns LiteRT's own rules, in the order in which they are tried.
std::span<const Rule> legalization_rules();

/// Applies the rules and closes the regions. What no rule can express is left for selection.
RuleHits legalize(Module& module, const OptimizeOptions& options);

}  // namespace pith::litert
