#include "tools/cli/sources.h"

#include "converter/options/plan.h"
#include "converter/system/system.h"
#include "tools/verify/inputs/given_sets.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

/// Returns the value that counts, of a flag that takes one.
std::string last_value(const Arguments& arguments, std::string_view flag) {
  return arguments.has(flag) ? arguments.values(flag).back() : "";
}

}  // namespace

std::vector<fs::path> sources_of(const Arguments& arguments, const ConvertReport& conversion) {
  std::vector<fs::path> sources = conversion.source.files;
  if (const fs::path plan = last_value(arguments, "plan"); !plan.empty()) {
    sources.push_back(plan);
    if (const auto file = Plan::read(plan).roundings)
      sources.push_back(plan.parent_path() / file->name);
  }
  std::vector<std::string> paths = {last_value(arguments, "inputs")};
  std::ranges::copy(arguments.values("samples"), back_inserter(paths));
  std::erase(paths, "");
  const std::vector<InputPort> ports =
      verify::sample_ports(*conversion.module, conversion.source, parse_options(arguments).import);
  for (const std::string& path : paths) {
    for (const fs::path& source :
         find_samples(path, ports, conversion.module->output_names).sources) {
      if (fs::exists(source)) sources.push_back(source);
    }
  }
  sources.push_back(system::own_program());
  std::erase(sources, fs::path());
  return sources;
}

}  // namespace pith::cli
