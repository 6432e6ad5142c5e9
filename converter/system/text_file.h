// Reads a small text file as editors save it.
#pragma once

#include <filesystem>
#include <string>

namespace pith {

/// Reads UTF-8 text of up to 16 MiB as editors save it. Drops a byte order mark, ends the lines in
/// "\n", and makes no-break spaces plain.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace pith
