// Reads files: a text, or the bytes of a model that is one file or a folder of them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "runtime_stub/system/mapped_file.h"

namespace pith {

// Each throws an `Error`.

void check_exists(const std::filesystem::path& path);

/// A failure's message starts with `prefix`.
std::shared_ptr<const MappedFile> map_file(const std::filesystem::path& path,
                                           std::string_view prefix = "");
/// Lets the system take back the pages of all files that `map_file` has mapped. Those that are
/// needed again are read again.
void release_mapped_pages();

/// Returns the files at any depth of a folder, in order; or, given a file, that file.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& path);

uint64_t total_bytes(const std::filesystem::path& path);
bool have_same_bytes(const std::filesystem::path& first, const std::filesystem::path& second);

/// Reads UTF-8 text of up to 16 MiB as editors save it. Drops a byte order mark, ends the lines in
/// "\n", and makes no-break spaces plain.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace pith
