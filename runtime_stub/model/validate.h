// The checks of a model whose indices are known to be in range: do its parts fit each other?
#pragma once

#include "runtime_stub/model/model.h"

namespace pith::runtime {

/// Checks operand counts, the signatures of subgraphs, the types that no shape rule checks, and
/// where encoded constants are used.
Status validate(const LoadedModel& model);

/// Returns the failure of a file that no version of Pith writes.
[[gnu::cold]] Status damaged(const char* cause);

/// Names the node in a failure's message.
Status within(const LoadedModel::Node& node, Status status);

}  // namespace pith::runtime
