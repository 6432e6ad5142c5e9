// Reads a small text file as editors save it.
#pragma once

#include <filesystem>
#include <string>

namespace pith {

/// Of UTF-8, without a byte order mark, with lines that end in "\n" and plain spaces for no-break
/// ones. Throws an `Error`, also beyond 16 MiB.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace pith
