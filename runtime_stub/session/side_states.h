// Finds the states that a decoder makes once, and that owe nothing to the tokens that it is given.
#pragma once

#include <vector>

#include "runtime_stub/model/model.h"

namespace pith::runtime {

/// Says of each state whether it is like an encoder's cache in a merged decoder: some branch of the
/// model leaves it as it is, and the others compute it from no state, and from none of the inputs
/// that the entries of some growing cache come from.
std::vector<bool> find_side_states(const LoadedModel& model);

}  // namespace pith::runtime
