// How LiteRT groups the operators that a delegate takes. Each group becomes one call of it.
#pragma once

#include <vector>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// The positions of some operators of a subgraph.
using Partition = std::vector<size_t>;

/// LiteRT keeps the operators of which this holds in the order of the file.
bool may_have_effect(const Operator& op);

/// Returns the partitions in the order in which they run. `is_taken` has an entry for each
/// operator.
std::vector<Partition> partitions(const Subgraph& graph, const std::vector<bool>& is_taken);

}  // namespace pith::litert
