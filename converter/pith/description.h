// What a .pith file says of itself and of its weights.
#pragma once

#include <vector>

#include "converter/pipeline/stored_model.h"
#include "converter/pith/loading.h"

namespace pith {

StoredModel describe(const Model& model);

/// Returns the weights in the order of the model's constants.
std::vector<StoredWeight> read_weights(const Model& model);

}  // namespace pith
