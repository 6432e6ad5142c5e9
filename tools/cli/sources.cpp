#include "tools/cli/sources.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

/// Adds what `read_data_sets` looks at. The folder may also hold files that the build writes.
void add_data_sets(const fs::path& path, std::vector<fs::path>& sources) {
  sources.push_back(path);
  if (!fs::is_directory(path)) return;
  for (const fs::path& entry : fs::directory_iterator(path)) {
    const fs::path ending = entry.extension();
    const bool is_data = ending == ".npy" || ending == ".npz" || ending == ".pb" ||
                         entry.filename().string().starts_with("test_data_set_");
    if (is_data && fs::exists(entry)) add_data_sets(entry, sources);
  }
}

/// Returns the value that counts, of a flag that takes one.
std::string last_value(const Arguments& arguments, std::string_view flag) {
  return arguments.has(flag) ? arguments.values(flag).back() : "";
}

}  // namespace

std::vector<fs::path> sources_of(const Arguments& arguments, const ConvertReport& conversion) {
  std::vector<fs::path> sources = conversion.source.files;
  sources.emplace_back(last_value(arguments, "plan"));
  for (const std::string& samples : arguments.values("samples")) add_data_sets(samples, sources);
  add_data_sets(last_value(arguments, "inputs"), sources);
  std::error_code unknown;
  sources.push_back(fs::read_symlink("/proc/self/exe", unknown));
  std::erase(sources, fs::path());
  return sources;
}

}  // namespace pith::cli
