// The operators that turn a narrow constant into its floats.
//
// A DEQUANTIZE of a constant runs once, but takes scales along one axis only. So blocks get an axis
// of their own, and a RESHAPE merges it again. XNNPACK folds that away for bytes. For nibbles it
// would copy the floats in each run, which costs as much as scaling them. Their scales are
// therefore a MUL, for which they can be halves and need no zero points of 64 bits.
#pragma once

#include <optional>
#include <vector>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Returns the same values as float16, which must hold them.
Constant in_halves(const Constant& floats);

/// Has a constant tensor computed from narrower ones, if any hold it exactly, by operators that are
/// added to `operators`.
void widen(TensorId floats, Subgraph& graph, std::vector<Operator>& operators);

}  // namespace pith::litert
