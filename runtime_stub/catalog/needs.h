// Which of the runtime's optional parts a model needs.
#pragma once

#include <bitset>

#include "runtime_stub/model/model.h"

namespace pith::runtime {

/// By `Part`.
using PartSet = std::bitset<part_names.size()>;

/// Of a valid model, for inputs of any size.
PartSet needed_parts(const LoadedModel& model);

/// Fills the model's `parts`, or names the kernels and the parts that this build lacks.
Status meet_needs(LoadedModel& model);

}  // namespace pith::runtime
