// Reads a small text file as editors save it.
#pragma once

#include <filesystem>
#include <string>

namespace pith {

/// As UTF-8 whose lines end in "\n", from UTF-8 or UTF-16 with any line ends. No-break spaces
/// become plain ones. Throws an `Error`, also beyond 16 MiB.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace pith
