// Lists what the outcome of `pith convert` depends on, other than the words of its command.
#pragma once

#include <filesystem>
#include <vector>

#include "converter/convert.h"
#include "converter/options/arguments.h"

namespace pith::cli {

/// Returns the files that a finished conversion read, the folders that it searched, and the program
/// itself.
std::vector<std::filesystem::path> sources_of(const Arguments& arguments,
                                              const ConvertReport& conversion);

}  // namespace pith::cli
