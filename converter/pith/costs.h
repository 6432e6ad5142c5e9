// The most memory and multiply-adds that a run of a .pith file takes, by the runtime's own
// forecast.
#pragma once

#include <span>

#include "converter/pipeline/stored_model.h"
#include "converter/pith/loading.h"

namespace pith {

/// Covers all the sizes that the inputs may have, in any order.
StoredModel::Costs find_costs(const Model& model, size_t threads);

/// Covers inputs of these shapes.
StoredModel::Costs find_costs(const Model& model, size_t threads, std::span<const Shape> shapes);

}  // namespace pith
