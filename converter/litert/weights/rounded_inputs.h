// Dense layers on nibbles that round their inputs to bytes, as LiteRT's 4-bit kernels do. That is
// lossy, and so happens only where the weights have `allows_byte_inputs`.
#pragma once

#include "converter/options/options.h"
#include "optimizer/decompose/match.h"

namespace pith::litert {

/// Gives that leave to all products with nibbles if the options ask for 8-bit activations, and
/// takes away the source's own if they disable the rule `quantized-product`.
void choose_rounded_inputs(Module& module, const ConvertOptions& options);

/// Brings a dense layer that has that leave into the kernels' form. It must have no residual.
///
///   dense(x, W) -> dense(x, steps of W) + dense(sums of x's blocks, offsets of W)
Results with_rounded_input(const Match& match);

}  // namespace pith::litert
