// Spells out what a convolution or a dense product does after its sums.
#pragma once

#include "optimizer/ir/builder.h"

namespace pith {

/// Applies the bias, the residual and the activation of `product` to `sums`, a node each.
Value& emit_epilogue(Builder& builder, Value& sums, const Node& product);

}  // namespace pith
