// An input that takes 8-bit interleaved pixels.
#pragma once

#include "converter/onnx/import.h"

namespace pith {

/// Adds an input u8[..., height, width, bytes], and returns the value of the type `wanted` that is
/// worked out from it. The axes of `input.ranges` are those of `wanted`. Throws a usage error.
Value& add_image_input(Module& module, Module::Input input, const Type& wanted,
                       const ImageOptions& image);

}  // namespace pith
