// A plan: the text file that gives each weight tensor its precision.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "converter/weights/precision.h"

namespace pith {

/// Reads the text file that gives each weight tensor its precision. Each line has a name or a
/// pattern, then a precision. `#` starts a comment. Throws an `Error` that names the line.
std::map<std::string, Precision> read_quantization_config(const std::filesystem::path& path);

std::string quantization_config_text(const std::map<std::string, Precision>& precisions);

}  // namespace pith
