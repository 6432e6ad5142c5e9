// LiteRT's plain kernels count a result's steps in an integer that can wrap before they clamp it.
#pragma once

#include "converter/litert/model/grid.h"

namespace pith::litert {

/// Whether a sum or a product of two tensors can have this magnitude. Those wrap at 16 bits.
bool fits_16_bits(double reach, Grid result);

/// Whether a kernel can turn a sum of so many terms, each at most `largest` times `unit`, into
/// steps.
bool fits_32_bits(double unit, double largest, double terms, Grid result);

/// Clamps the operand of each QUANTIZE that might be 2^31 steps, as floats.
void clamp_before_rounding(Subgraph& graph);

}  // namespace pith::litert
