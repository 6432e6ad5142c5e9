// Makes a quantized model's inputs and outputs bytes, as NPUs take them.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// `bytes` is i8 or u8. Throws an `Error` that names each float port that is not quantized.
void quantize_ports(Module& module, ElementType bytes);

}  // namespace pith
