// Lets a float model's products run on the integer kernels, which is lossy.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Makes each product with weights of 8 bits per channel quantize its input as it runs. Throws a
/// usage error if the module has no such weights.
void quantize_activations(Module& module);

}  // namespace pith
