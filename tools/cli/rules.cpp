// `pith rules`.

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "converter/options/options.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/report/text_layout.h"

namespace pith::cli {
namespace {

struct RulesReport {
  bool markdown = false;
};

std::string_view name_of(Phase phase) {
  constexpr std::array names = {"simplify", "fuse", "layout", "lower", "finish"};
  return names.at(static_cast<size_t>(phase));
}

/// Returns a tier's letter, and the strictest mode that allows it.
std::pair<std::string_view, Math> facts_of(Tier tier) {
  switch (tier) {
    case Tier::exact: return {"E", Math::exact};
    case Tier::rounding: return {"R", Math::safe};
    case Tier::signed_zero: return {"Z", Math::safe};
    case Tier::fast: break;
  }
  return {"F", Math::fast};
}

void print_text(const RulesReport& report) {
  const std::string_view quote = report.markdown ? "`" : "";
  Table rules = {{"rule", "phase", "tier", "rewrite"}};
  for (const Rule& rule : rule_table()) {
    std::string summary = fmt::format("{0}{1}{0}", quote, rule.summary);
    if (!rule.lowers.empty()) summary += fmt::format("  (--lower {})", fmt::join(rule.lowers, ","));
    rules.push_back({fmt::format("{0}{1}{0}", quote, rule.name), std::string(name_of(rule.phase)),
                     std::string(facts_of(rule.tier).first), summary});
  }
  constexpr std::string_view legend = "A tier says what a rule may change in a result:";
  Table tiers = {{"E", "nothing but a NaN's payload", "always allowed"},
                 {"R", "rounding", "--math safe, the default, and fast"},
                 {"Z", "the sign of a zero", "--math safe and fast"},
                 {"F", "NaN, Inf, overflow and cancellation", "--math fast"}};
  if (!report.markdown) {
    print_table(rules, "");
    print_section(legend, tiers);
    return;
  }
  print_line("# Rules\n\n`pith rules --markdown` writes this page. {}\n", legend);
  tiers.insert(tiers.begin(), {"tier", "may change", "under"});
  print_markdown(tiers);
  print_line("");
  print_markdown(rules);
}

void to_json(Json& json, const RulesReport&) {
  const auto row = [](const Rule& rule) {
    const auto [tier, math] = facts_of(rule.tier);
    return Json{{"name", rule.name},
                {"summary", rule.summary},
                {"phase", name_of(rule.phase)},
                {"tier", tier},
                {"math", math_names[static_cast<size_t>(math)]},
                {"lowers", rule.lowers}};
  };
  json = {{"rules", list_of(rule_table(), row)}};
}

}  // namespace

Report rules_command(const Arguments&) { return RulesReport{FLAGS_markdown}; }

}  // namespace pith::cli
