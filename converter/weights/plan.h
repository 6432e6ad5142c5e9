// A plan: the text file that gives each weight tensor its width.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "converter/weights/width.h"

namespace pith {

/// Each line has a name or a pattern, then a width. `#` starts a comment. Throws an `Error` that
/// names the line.
std::map<std::string, Width> read_plan(const std::filesystem::path& path);

std::string plan_text(const std::map<std::string, Width>& widths);

}  // namespace pith
