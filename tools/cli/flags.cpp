#include "tools/cli/flags.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "converter/options/options.h"
#include "optimizer/errors/suggestions.h"
#include "tools/verify/verify.h"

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

std::vector<Flag> verification_flags() {
  return flags_named(
      {"inputs", "seed", "tolerance", "min-cosine", "budget", "reference", "save-case"});
}

verify::Options verification_options(const Arguments& arguments) {
  verify::Options options = {
      .inputs = FLAGS_inputs, .seed = FLAGS_seed, .case_folder = FLAGS_save_case};
  if (!std::isfinite(FLAGS_tolerance) || FLAGS_tolerance < 0) {
    throw Error(ErrorKind::usage, "--tolerance must be a number from 0 up");
  }
  if (!(std::abs(FLAGS_min_cosine) <= 1)) {
    throw Error(ErrorKind::usage, "--min-cosine must be from -1 to 1");
  }
  if (arguments.has("tolerance")) options.budgets.common.max_error = FLAGS_tolerance;
  if (arguments.has("min-cosine")) options.budgets.common.min_cosine = FLAGS_min_cosine;
  for (const std::string& text : arguments.values("budget")) {
    const auto [output, budget] = verify::parse_budget(text);
    for (const auto& [key, bound] : budget.bounds()) options.budgets.named[output].set(key, bound);
  }
  if (arguments.has("reference")) {
    options.reference = choose("reference", FLAGS_reference, {"onnxruntime", "unoptimized"}) == 0
                            ? verify::ReferenceKind::onnx_runtime
                            : verify::ReferenceKind::unoptimized;
  }
  return options;
}

}  // namespace pith::cli
