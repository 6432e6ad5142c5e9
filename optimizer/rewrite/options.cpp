#include "optimizer/rewrite/options.h"

#include <algorithm>

namespace pith {

Tier tier_of(Math math) {
  if (math == Math::exact) return Tier::exact;
  return math == Math::safe ? Tier::signed_zero : Tier::fast;
}

bool is_enabled(const Rule& rule, const OptimizeOptions& options) {
  const auto is_disabled = [&](std::string_view name) {
    return std::ranges::count(options.disabled, name) > 0;
  };
  const auto is_requested = [&](std::string_view op) {
    return std::ranges::count(options.lowered, op) > 0;
  };
  return rule.tier <= tier_of(options.math) && !is_disabled(rule.name) && !is_disabled("all") &&
         (rule.phase != Phase::lower || std::ranges::any_of(rule.lowers, is_requested));
}

}  // namespace pith
