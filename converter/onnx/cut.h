// Cuts a model's main graph at named values.
#pragma once

#include "converter/onnx/import.h"

namespace pith {

/// Makes `options.from` inputs and `options.to` the outputs, and drops the inputs that are no
/// longer read. Throws a usage error for a name that cannot be cut at.
void cut_model(ModelFile& file, const ImportOptions& options);

}  // namespace pith
