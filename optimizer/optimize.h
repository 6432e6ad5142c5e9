// Runs the rule table over a module, phase by phase.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "optimizer/rewrite/options.h"

namespace pith {

/// Returns every rule, in the order in which they are tried.
std::span<const Rule> rule_table();
/// The rule must exist.
const Rule& rule_named(std::string_view name);

std::vector<std::string_view> stage_names();

/// Throws a usage error for a rule or an operator that `rules` does not know.
void check_options(const OptimizeOptions& options, std::span<const Rule> rules = rule_table());

RuleHits optimize(Module& module, const OptimizeOptions& options = {},
                  std::span<const Rule> rules = rule_table());

}  // namespace pith
