// What the rules that take a window apart share.
#pragma once

#include "converter/litert/model/forms.h"
#include "optimizer/ir/formula.h"

namespace pith::litert {

/// Returns the entries of an axis that one tap meets, when nothing is padded.
Formula tapped(const Formula& x, int64_t axis, const WindowAxis& window, int64_t tap);

}  // namespace pith::litert
