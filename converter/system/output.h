// A converted model on its way to the disk: one file, or a folder of files.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "converter/system/output_file.h"

namespace pith {

/// Until `commit`, whatever is at the path stays as it is. All members throw an `Error`.
class Output {
 public:
  enum class Kind : uint8_t { file, folder };

  Output(const std::filesystem::path& path, Kind kind);
  Output(const Output&) = delete;
  ~Output();

  /// Refuses to take the place of any of these files, or of a folder that holds one.
  void check_not_over(std::span<const std::filesystem::path> sources) const;

  /// Returns the one file, or else ends the folder's last file and starts the one of this name.
  OutputFile& file(const std::filesystem::path& name = {});
  /// Writes all that a finished output of the same kind holds.
  void copy(const std::filesystem::path& finished);

  /// A folder replaces the whole of an earlier one.
  void commit();

 private:
  std::filesystem::path path_;
  /// The place where a folder's files gather. It is empty for a file.
  std::filesystem::path staging_;
  std::optional<OutputFile> file_;
};

}  // namespace pith
