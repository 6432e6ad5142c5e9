// Turns the float operators between DEQUANTIZE and QUANTIZE into LiteRT's kernels on bytes.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// An operator stays on floats if it has no such kernel, or if that would cost more than rounding.
void compute_on_bytes(Subgraph& graph);

}  // namespace pith::litert
