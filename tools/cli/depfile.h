// Tells a build system which files an output was made from.
//
// Make, Ninja and CMake read the one file, and each has its own idea of the syntax. A source whose
// path any of them would misread is named by a symbolic link, which they all follow.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "converter/system/output_file.h"

namespace pith::cli {

/// All members throw an `Error`.
class Depfile {
 public:
  /// Fails at once if the file cannot be written, or cannot name the output.
  Depfile(const std::filesystem::path& path, const std::filesystem::path& output);

  /// Writes the file, once all else is written. A folder among the sources stands for the names of
  /// its entries. The output is left no older than what the command itself has changed.
  void commit(std::span<const std::filesystem::path> sources);

 private:
  std::string word_for(const std::filesystem::path& source) const;
  std::filesystem::path link_to(const std::filesystem::path& source) const;

  std::filesystem::path path_;
  std::filesystem::path output_;
  /// What precedes the colon in each rule for the output.
  std::vector<std::string> targets_;
  OutputFile file_;
};

}  // namespace pith::cli
