// The back end that writes .tflite files, for LiteRT.
#pragma once

#include "converter/pipeline/backend.h"

namespace pith::litert {

extern const Backend backend;

}  // namespace pith::litert
