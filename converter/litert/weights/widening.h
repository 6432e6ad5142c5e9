// The operators that turn a narrow constant into its floats.
//
// A DEQUANTIZE of a constant runs once, but takes scales along one axis only. So blocks need an
// axis of their own, and the RESHAPE that merges it would copy the floats in each run. That costs
// as much as scaling them. Blocks are therefore scaled by a MUL, for which the scales can be halves
// and need no zero points of 64 bits.
#pragma once

#include <optional>
#include <vector>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Returns the same values as float16, which must hold them.
Constant in_halves(const Constant& floats);

/// Has a constant tensor computed from narrower ones, if any hold it exactly. The operators that
/// run once are added to `loading`, and the others to the subgraph.
///
/// A delegate runs an operator as early as it can, and so would hold the floats of all weights at
/// once. They wait for `awaited` instead, which must have five axes and an element.
void widen(TensorId floats, Subgraph& graph, std::vector<Operator>& loading,
           std::optional<TensorId> awaited = {});

}  // namespace pith::litert
