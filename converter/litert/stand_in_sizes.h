// The numbers that a file shows for open sizes until the app resizes its inputs. Android's
// interpreter allocates the tensors as soon as it is made, so the graph must accept these.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Returns small sizes of the inputs that meet what the operators demand, and that leave no tensor
/// empty where they can. Axes of one name are equal unless the graph rules that out.
SizeGuesses stand_in_sizes(const Module& module);

}  // namespace pith::litert
