// Faults for `pith verify` to find. Linked into a copy of the command, where PITH_FAULT picks one.

#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rewrite/rule.h"
#include "runtime_stub/kernels/kernel.h"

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

// The linker sends the calls of `rule_table` to the second of these.
std::span<const Rule> true_rule_table() asm("__real__ZN4pith10rule_tableEv");
std::span<const Rule> planted_rule_table() asm("__wrap__ZN4pith10rule_tableEv");

std::span<const Rule> planted_rule_table() {
  static const std::vector<Rule> table = [] {
    std::vector<Rule> rules(true_rule_table().begin(), true_rule_table().end());
    if (is_planted("rule"))
      rules.push_back({.name = "drop-sign", .roots = {Op::sin}, .apply = drop_sign});
    return rules;
  }();
  return table;
}

const runtime::Kernel* runtime::find_kernel(Op op) {
  static constexpr auto table = std::to_array<const Kernel*>({
#define PITH_OPERATOR(name, ...) &kernels::name,
#define PITH_CONTROL(...) nullptr,
#include "schema/operators.def"
#undef PITH_CONTROL
#undef PITH_OPERATOR
  });
  return op == Op::sin && is_planted("kernel") ? &kernels::cos : table[static_cast<size_t>(op)];
}

}  // namespace pith
