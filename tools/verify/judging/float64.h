// A model in double precision, to tell which of two float32 answers is the more exact.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith::verify {

/// Makes each node that can compute in float64 do so, on its operands as they were before rounding.
/// The ports, and what enters or leaves a branch or a loop, stay float32. So do convolutions, which
/// would take many times as long as all the rest.
void widen_to_float64(Module& imported);

}  // namespace pith::verify
