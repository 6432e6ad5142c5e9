// Whether a file has the ports that its source would give it.
#pragma once

#include <filesystem>

#include "tools/verify/source/source_model.h"

namespace pith::verify {

/// Throws an `Error` that names the first difference.
void check_interface(const std::filesystem::path& file, const SourceModel& source);

}  // namespace pith::verify
