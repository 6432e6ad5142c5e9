// Temporary folders, the files in them, and the Python scripts that work there.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pith::verify {

/// Makes a new folder among the system's temporary files, which only this user can read.
std::filesystem::path make_temporary_folder();

/// A temporary folder that is removed with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ = make_temporary_folder();
};

struct ScriptResult {
  /// It is absent if Python did not start.
  std::optional<int> status;
  /// The last line that it printed.
  std::string last_line;
};

/// Uses the interpreter that PITH_PYTHON names, or else the one on the path.
ScriptResult run_python(std::string_view script, const std::vector<std::string>& arguments = {});

}  // namespace pith::verify
