// Recognizes the states that hold the last few tokens' entries, for a causal convolution.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Returns the `concat` of the state and `added` new entries, if the state's output is all of that
/// but the first `added` entries. Else it returns null.
const Node* find_delay_line(const Module& module, const Module::State& state, Size added);

/// Whether the node is a convolution along a delay line that gives one entry for each new one, from
/// that entry and those before it.
bool slides_along(const Node& conv, const Node& line);

}  // namespace pith
