// Reads back a .tflite file that Pith wrote, for the reports about it.
#pragma once

#include <filesystem>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// Constants are views of the mapped file. Of an operator's options, only the small integers
/// are read. An operator without operands or results is given one that has no type. Throws an
/// `Error` for a damaged file, or one from another converter.
TfliteModel read(const std::filesystem::path& path);

}  // namespace pith::litert
