// Which back end a file's name asks for.
#pragma once

#include <filesystem>

#include "converter/pipeline/backend.h"

namespace pith {

/// Goes by the extension, in any letter case. An unknown one means Pith's own format.
const Backend& backend_for(const std::filesystem::path& path);

/// Throws a usage error if the name ends as the files of a format that has no back end do, since
/// an app or a build would take it for one of those.
void check_output_name(const std::filesystem::path& path);

}  // namespace pith
