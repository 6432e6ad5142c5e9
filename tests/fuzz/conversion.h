// What becomes of a module that a parser has accepted.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith::fuzz {

/// Optimizes, writes, loads and runs. Throws an `Error` where the converter refuses the module, and
/// something else where it writes a file that does not load.
void convert_and_run(Module& module);

}  // namespace pith::fuzz
