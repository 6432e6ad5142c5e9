// The one table of rules.
#include "optimizer/optimize.h"
#include "optimizer/passes/families.h"
#include "optimizer/rules/families.h"

namespace pith {

std::span<const Rule> rule_table() {
  static const std::vector<Rule> table = [] {
    std::vector<Rule> rules;
    for (const auto family :
         {basic_rules,         arithmetic_rules,   branch_rules,       container_rules,
          loop_rules,          sharing_rules,      movement_rules,     padding_rules,
          transpose_rules,     size_chain_rules,   size_rules,         activation_rules,
          normalization_rules, attention_rules,    epilogue_rules,     selection_rules,
          layout_rules,        quantization_rules, equalization_rules, lowering_rules}) {
      for (Rule& rule : family()) rules.push_back(std::move(rule));
    }
    return rules;
  }();
  return table;
}

}  // namespace pith
