// Which format a file's name asks for.
#pragma once

#include <filesystem>

namespace pith {

/// LiteRT's format is for ".tflite" in any letter case, and Pith's own for other names.
bool is_litert(const std::filesystem::path& path);

/// Throws a usage error if the name ends as the files of another format do, since an app or a
/// build would take it for one of those.
void check_output_name(const std::filesystem::path& path);

}  // namespace pith
