// What a model needs of its inputs' sizes, and what it carries between runs, in words.
//
// Axes of one name are most often equal, and are described as if they were.
#pragma once

#include <span>
#include <vector>

#include "converter/pipeline/stored_model.h"
#include "optimizer/ir/interface.h"

namespace pith {

// These read only the module's interface.

/// The constraints on a single size become one entry, which lists the sizes that work. Those that
/// only rule out empty tensors are left out.
std::vector<StoredModel::Constraint> describe_constraints(
    const Module& module, std::span<const ShapeConstraint> constraints);

std::vector<StoredModel::State> describe_states(const Module& module);

}  // namespace pith
