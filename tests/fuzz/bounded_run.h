// Runs any model that loads, on made-up inputs, in little time and memory.
#pragma once

#include <pith/pith.hpp>

namespace pith::fuzz {

/// The runs may fail. Reads every output of those that do not.
void run_bounded(const Model& model);

}  // namespace pith::fuzz
