#include "tools/cli/flags.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <deque>

#include "converter/options/options.h"

#define PITH_FLAG(type, name, by_default, syntax, help) DEFINE_##type(name, by_default, help);
#include "tools/cli/flags.def"
#undef PITH_FLAG

namespace pith::cli {
namespace {

const std::vector<Flag>& own_flags() {
  static std::deque<std::string> spellings;
  const auto dashed = [](const char* name) -> std::string_view {
    std::ranges::replace(spellings.emplace_back(name), '_', '-');
    return spellings.back();
  };
  static const std::vector<Flag> flags = {
#define PITH_FLAG(type, name, by_default, syntax, help) {dashed(#name), syntax, help},
#include "tools/cli/flags.def"  // NOLINT(readability-duplicate-include)
  };
  return flags;
}

}  // namespace

std::vector<Flag> flags_named(std::initializer_list<std::string_view> names) {
  std::vector<Flag> all = conversion_flags();
  all.insert(all.end(), own_flags().begin(), own_flags().end());
  std::vector<Flag> flags;
  for (const std::string_view name : names) {
    flags.push_back(all.at(std::ranges::find(all, name, &Flag::name) - all.begin()));
  }
  return flags;
}

void store_flags(const Arguments& arguments) {
  for (const Flag& flag : own_flags()) {
    for (const std::string& value : arguments.values(flag.name)) {
      // gflags itself reads a dash in a name as an underscore.
      const std::string name(flag.name);
      if (gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty()) flag.refuse(value);
    }
  }
}

}  // namespace pith::cli
