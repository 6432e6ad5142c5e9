#include "tools/verify/runtimes/scratch.h"

#include <fmt/format.h>

#include <cstdlib>
#include <random>
#include <reproc++/run.hpp>
#include <sstream>

#include "converter/system/output_file.h"
#include "converter/system/system.h"

namespace pith::verify {

namespace fs = std::filesystem;

fs::path make_temporary_folder() {
  std::random_device random;
  while (true) {
    fs::path path = fs::temp_directory_path() / fmt::format("pith-{:08x}", random());
    if (!fs::create_directory(path)) continue;
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

ScriptResult run_python(std::string_view script, const std::vector<std::string>& arguments) {
  // It runs from a file, since `-c` would let the current folder's modules hide installed ones.
  const ScratchFolder folder;
  write_file(folder / "script.py", script);
  const char* const chosen = std::getenv("PITH_PYTHON");
  std::vector<std::string> command = {chosen != nullptr ? chosen : system::python_program,
                                      (folder / "script.py").string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  reproc::options options;
  options.redirect.err.type = reproc::redirect::stdout_;
  std::string printed;
  const auto [status, error] =
      reproc::run(command, options, reproc::sink::string(printed), reproc::sink::null);
  ScriptResult result = {error ? std::nullopt : std::optional(status)};
  std::istringstream log(printed);
  for (std::string line; std::getline(log, line);) {
    if (!line.empty()) result.last_line = line;
  }
  return result;
}

}  // namespace pith::verify
