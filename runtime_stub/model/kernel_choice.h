// Gives each node of a model that is being loaded its kernel.
#pragma once

#include "runtime_stub/model/model.h"

namespace pith::runtime {

/// Chooses the variants of a valid model's nodes, or names the operators that this build lacks.
Status choose_kernels(LoadedModel& model);

}  // namespace pith::runtime
