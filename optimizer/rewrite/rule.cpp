#include "optimizer/rewrite/rule.h"

namespace pith {

Roots Roots::with(int traits) {
  Roots roots = all();
  std::erase_if(roots.ops, [&](Op op) { return (info(op).traits & traits) == 0; });
  return roots;
}

Roots Roots::all() {
  Roots roots;
  for (size_t op = 0; op < operator_count; ++op) roots.ops.push_back(static_cast<Op>(op));
  return roots;
}

Rule rule(std::string_view name, std::string_view summary, Roots roots, Rule::Apply apply,
          Phase phase, Tier tier) {
  return {name, summary, phase, tier, std::move(roots), std::move(apply)};
}

Rule graph_pass(std::string_view name, std::string_view summary, Rule::Pass pass, Phase phase,
                Tier tier) {
  return {.name = name, .summary = summary, .phase = phase, .tier = tier, .pass = pass};
}

}  // namespace pith
