// Tells a build system which files an output was made from, as compilers do.
#pragma once

#include <filesystem>
#include <span>

namespace pith::cli {

/// Writes one rule in Make's syntax, with absolute paths. Throws an `Error`.
void write_depfile(const std::filesystem::path& path, const std::filesystem::path& output,
                   std::span<const std::filesystem::path> sources);

}  // namespace pith::cli
