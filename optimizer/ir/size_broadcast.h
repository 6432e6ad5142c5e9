// What follows from two sizes' having been broadcast against each other.
#pragma once

#include <vector>

#include "optimizer/ir/size_algebra.h"

namespace pith {

/// Returns what two sizes broadcast to, given that they do, in a form that does not depend on the
/// order in which they and earlier ones met. At least one must be no constant.
Size broadcast_sizes(SizeAlgebra::State& state, Size a, Size b);

/// Returns the sizes that were broadcast to make this one, or else the size itself.
std::vector<Size> broadcast_parts(Size size);

/// Whether `size` is surely 0 whenever `cause` is.
bool vanishes_with(Size size, Size cause);

}  // namespace pith
