// Works out how large each state is before the first run. docs/state.md lists the rules.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Numbers, and sizes of the inputs that are no state. Nothing for an axis that no rule settles.
using FirstShape = std::vector<std::optional<Size>>;

/// One for each of the module's states.
std::vector<FirstShape> find_first_shapes(const Module& module);

}  // namespace pith
