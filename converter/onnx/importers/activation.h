// The activation functions that take more than one primitive, for the importers that share them.
#pragma once

#include "converter/onnx/importers/operands.h"

namespace pith {

Formula softsign(const Formula& x);

/// `op` is `softmax` or `log_softmax`, and x may have any real type.
Formula softmax_along(Op op, const Formula& x, int64_t axis);

}  // namespace pith
