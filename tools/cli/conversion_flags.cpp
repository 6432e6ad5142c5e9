#include "tools/cli/conversion_flags.h"

#include <charconv>

#include "tools/cli/flags.h"
#include "tools/cli/spelling.h"

namespace pith::cli {
namespace {

/// A flag's NAME=VALUE settings. A name may hold any character, so the last "=" divides.
std::map<std::string, std::string> settings(const Invocation& invocation, std::string_view flag) {
  std::map<std::string, std::string> all;
  for (const std::string& setting : invocation.values(flag)) {
    const size_t equals = setting.rfind('=');
    if (equals == std::string::npos || equals == 0) {
      throw Error(ErrorKind::usage, "'{}' is no value for {}", setting, describe_flag(flag).usage);
    }
    const std::string value = setting.substr(equals + 1);
    const auto& [name, first_value] = *all.emplace(setting.substr(0, equals), value).first;
    if (first_value != value) {
      throw Error(ErrorKind::usage, "--{} gives '{}' both {} and {}", flag, name, first_value,
                  value);
    }
  }
  return all;
}

int64_t parse_size(std::string_view text, std::string_view flag, int64_t least) {
  int64_t size = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, size);
  if (error != std::errc() || stop != end || size < least || size > limits::tensor_bytes) {
    throw Error(ErrorKind::usage, "'{}' is no size for {}", text, describe_flag(flag).usage);
  }
  return size;
}

ImportOptions import_options(const Invocation& invocation) {
  ImportOptions options;
  for (const auto& [name, sizes] : settings(invocation, "shape")) {
    std::vector<int64_t>& shape = options.shapes[name];
    for (const std::string& size : split_at_commas(sizes)) {
      shape.push_back(parse_size(size, "shape", -1));
    }
  }
  for (const auto& [name, size] : settings(invocation, "dim")) {
    options.dimensions[name] = parse_size(size, "dim", 0);
  }
  options.values = settings(invocation, "set");
  options.freeze_defaults = FLAGS_freeze_defaults;
  options.allow_custom = FLAGS_allow_custom;
  options.fold_budget.result_growth = int64_t{FLAGS_fold_result_mib} << 20;
  options.fold_budget.total_growth = int64_t{FLAGS_fold_total_mib} << 20;
  return options;
}

OptimizeOptions optimize_options(const Invocation& invocation) {
  OptimizeOptions options;
  options.math =
      static_cast<Math>(choose("--math mode", FLAGS_math, {math_names.begin(), math_names.end()}));
  options.disabled = invocation.items("disable");
  std::vector<std::string_view> rules = {"all"};
  for (const Rule& rule : rule_table()) rules.push_back(rule.name);
  for (const std::string& name : options.disabled) choose("rule", name, rules);

  options.lowered = invocation.items("lower");
  if (FLAGS_rewrite_limit < 0) throw Error(ErrorKind::usage, "--rewrite-limit cannot be negative");
  if (invocation.has("rewrite-limit")) options.rewrite_limit = FLAGS_rewrite_limit;
  options.verify_each_rewrite = FLAGS_verify_rewrites;
  return options;
}

WeightOptions weight_options(const Invocation& invocation) {
  WeightOptions options = {.width = Width::parse(FLAGS_weights)};
  options.integer_activations =
      choose("--activations type", FLAGS_activations, {"f32", "int8"}) == 1;
  for (const auto& [name, width] : settings(invocation, "width")) {
    options.named[name] = Width::parse(width);
  }
  return options;
}

}  // namespace

ConvertOptions conversion_options(const Invocation& invocation) {
  const std::span channels_last = invocation.values("channels-last");
  return {import_options(invocation),
          optimize_options(invocation),
          weight_options(invocation),
          {channels_last.begin(), channels_last.end()}};
}

}  // namespace pith::cli
