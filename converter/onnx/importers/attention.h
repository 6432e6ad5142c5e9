// Rotary embedding, for the importers that share it.
#pragma once

#include "converter/onnx/importers/terms.h"

namespace pith {

/// Rotates the first `width` elements along the last of x's four axes, or with 0 all of them.
/// `cos` and `sin` have an entry for each pair there, and otherwise broadcast to x.
Formula rotated(const Formula& x, const Formula& cos, const Formula& sin, bool interleaved,
                int64_t width);

}  // namespace pith
