#include "optimizer/optimize.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "optimizer/errors/error.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/rewrite/driver.h"

namespace pith {
namespace {

/// The rules of a phase run to a fixed point together with those of the phases that go `along`.
struct Stage {
  std::string_view name;
  Phase phase;
  std::vector<Phase> along;
};

/// Fusions find more once the transposes between convolutions are gone, so they run again with the
/// layout. They would undo the lowerings, so those come after, and without them.
const std::array<Stage, 5> stages{{
    {"simplify", Phase::simplify, {}},
    {"fuse", Phase::fuse, {Phase::simplify}},
    {"layout", Phase::layout, {Phase::simplify, Phase::fuse}},
    {"lower", Phase::lower, {Phase::simplify}},
    {"finish", Phase::finish, {Phase::simplify}},
}};

template <class List, class Entry>
bool contains(const List& list, const Entry& entry) {
  return std::ranges::find(list, entry) != list.end();
}

}  // namespace

const Rule& rule_named(std::string_view name) {
  const auto rule = std::ranges::find(rule_table(), name, &Rule::name);
  if (rule == rule_table().end()) throw std::logic_error(fmt::format("no rule is named {}", name));
  return *rule;
}

std::vector<std::string_view> stage_names() {
  std::vector<std::string_view> names(stages.size());
  std::ranges::transform(stages, names.begin(), &Stage::name);
  return names;
}

void check_options(const OptimizeOptions& options, std::span<const Rule> rules) {
  std::vector<std::string_view> names{"all"};
  // These have no kernel, so they are lowered on import whether or not anybody asks.
  std::set<std::string_view> lowerable{"DepthToSpace", "SpaceToDepth"};
  for (const Rule& rule : rules) {
    names.push_back(rule.name);
    for (const std::string_view op : rule.lowers) {
      lowerable.insert(op);
      if (contains(options.lowered, op) && rule.tier > tier_of(options.math)) {
        throw Error(ErrorKind::usage, "lowering {} changes rounding, which --math exact forbids",
                    op);
      }
    }
  }
  for (const std::string& name : options.disabled) choose("rule", name, names);
  for (const std::string& op : options.lowered) {
    if (lowerable.contains(op)) continue;
    throw Error(ErrorKind::usage, "no rule lowers '{}'; there are rules for {}", op,
                fmt::join(lowerable, ", "));
  }
}

RuleHits optimize(Module& module, const OptimizeOptions& options, std::span<const Rule> rules) {
  check_options(options, rules);
  module.math = options.math;
  Driver driver(module, options);
  for (const Stage& stage : stages) {
    std::vector<const Rule*> active;
    for (const Rule& rule : rules) {
      const bool belongs = rule.phase == stage.phase || contains(stage.along, rule.phase);
      if (belongs && is_enabled(rule, options)) active.push_back(&rule);
    }
    if (std::ranges::count(active, stage.phase, &Rule::phase) > 0) driver.run(active);
    if (options.after_stage) options.after_stage(stage.name, module);
  }
  return driver.hits();
}

}  // namespace pith
