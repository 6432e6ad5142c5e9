// What steers the rewrite driver, and what it reports.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer/ir/graph.h"
#include "optimizer/rewrite/rule.h"

namespace pith {

struct OptimizeOptions {
  /// `exact` allows tier E, `safe` also R and Z, and `fast` all.
  Math math = Math::safe;
  /// Rule names, or "all".
  std::vector<std::string> disabled;
  /// ONNX operators to split or lower.
  std::vector<std::string> lowered;
  /// Stops after this many rewrites, which is how a wrong result is bisected.
  std::optional<int64_t> rewrite_limit;
  bool verify_each_rewrite = false;
  /// It is shown the module after each of `stage_names`.
  std::function<void(std::string_view stage, const Module& module)> after_stage;
};

/// How often each rule changed the graph.
using RuleHits = std::map<std::string_view, int64_t>;

/// Returns the highest tier that a mode allows.
Tier tier_of(Math math);

/// Returns whether the options let a rule run.
bool is_enabled(const Rule& rule, const OptimizeOptions& options);

}  // namespace pith
