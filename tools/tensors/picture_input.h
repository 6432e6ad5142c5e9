// Makes of a picture what an input with `--image` takes.
//
// A picture keeps its proportions. It is scaled as little as brings both sides within the input's
// sizes. Where no factor does that, it is scaled to cover them, and its middle is taken.
#pragma once

#include "runtime_stub/base/function_ref.h"
#include "tools/tensors/input_matching.h"
#include "tools/tensors/picture.h"

namespace pith {

/// Returns u8[height, width, bytes], as a batch of one if the input has that axis. Open sides are
/// rounded to the multiples of the least number for which the model `takes` that shape, as one that
/// halves and doubles them may need.
Constant pixels_for(const InputPort& port, const Picture& picture,
                    FunctionRef<bool(const Shape&)> takes);

}  // namespace pith
