// The way from an imported module to a LiteRT model.
#pragma once

#include "converter/convert.h"
#include "converter/litert/model.h"

namespace pith::litert {

/// Optimizes and legalizes the module, and adds to the report. Throws an `Error` that lists all
/// that LiteRT cannot express.
TfliteModel translate(Module& module, const ConvertOptions& options, ConvertReport& report);

}  // namespace pith::litert
