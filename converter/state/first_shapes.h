// Works out how large each state is before the first run. docs/state.md lists the rules.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Each axis has a number, a size of an input that is no state, or nothing if no rule settles it.
using FirstShape = std::vector<std::optional<Size>>;

/// Returns a shape for each of the module's states.
std::vector<FirstShape> find_first_shapes(const Module& module);

}  // namespace pith
