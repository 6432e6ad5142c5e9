// Faults for `pith verify` to find. Linked into a copy of the command, where PITH_FAULT picks one.

#include <cstdlib>
#include <string_view>
#include <vector>

#include "optimizer/optimize.h"
#include "optimizer/rewrite/rewriter.h"
#include "runtime_stub/catalog/catalog.h"

namespace pith {
namespace {

bool is_planted(std::string_view fault) {
  const char* const chosen = std::getenv("PITH_FAULT");
  return chosen != nullptr && chosen == fault;
}

// sin(neg(x)) -> sin(x), which is wrong
bool drop_sign(Node& sine, Rewriter& rewriter) {
  const Node* negation = sine.input(0).producer(Op::neg);
  if (negation == nullptr) return false;
  rewriter.replace(sine, rewriter.emit(Op::sin, {negation->input(0)}));
  return true;
}

}  // namespace

// The linker sends the calls of `rule_table` and `function_of` to the planted ones.
std::span<const Rule> true_rule_table() asm("__real__ZN4pith10rule_tableEv");
std::span<const Rule> planted_rule_table() asm("__wrap__ZN4pith10rule_tableEv");
runtime::KernelFunction true_kernel(Op op, const runtime::Catalog::Entry* variant) asm(
    "__real__ZN4pith7runtime11function_ofENS_2OpEPKNS0_7Catalog5EntryE");
runtime::KernelFunction planted_kernel(Op op, const runtime::Catalog::Entry* variant) asm(
    "__wrap__ZN4pith7runtime11function_ofENS_2OpEPKNS0_7Catalog5EntryE");

std::span<const Rule> planted_rule_table() {
  static const std::vector<Rule> table = [] {
    std::vector<Rule> rules(true_rule_table().begin(), true_rule_table().end());
    if (is_planted("rule"))
      rules.push_back({.name = "drop-sign", .roots = {Op::sin}, .apply = drop_sign});
    return rules;
  }();
  return table;
}

runtime::KernelFunction planted_kernel(Op op, const runtime::Catalog::Entry* variant) {
  return true_kernel(op == Op::sin && is_planted("kernel") ? Op::cos : op, variant);
}

}  // namespace pith
