// A file's weights as their readers see them.
#pragma once

#include <vector>

#include "converter/litert/model/model.h"
#include "converter/pipeline/stored_model.h"

namespace pith::litert {

/// Whether there is one pair of parameters in all, or one for each entry of their axis.
bool has_scales(const Tensor& tensor);

/// Returns the constants. One that operators widen is a single weight with its parameters.
std::vector<StoredWeight> decode_weights(const Subgraph& graph);

}  // namespace pith::litert
