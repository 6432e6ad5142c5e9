// Writes a model as a .tflite file, in one pass and in bounded memory.
#pragma once

#include <cstddef>
#include <span>

#include "converter/litert/model/model.h"
#include "runtime_stub/base/function_ref.h"

namespace pith::litert {

/// `sink` is given the file's bytes in order.
void write(const TfliteModel& model, FunctionRef<void(std::span<const std::byte>)> sink);

}  // namespace pith::litert
