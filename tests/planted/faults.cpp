// Faults for `pith verify` to find. Linked into a copy of the command, where PITH_FAULT picks one.

#include <pith/pith.h>

#include <cstdlib>
#include <string_view>
#include <vector>

#include "optimizer/ir/formula.h"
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

// sinh(x) -> (exp(x) - exp(-x)) * 0.5001, which is within the tolerance until it is magnified
bool inflate(Node& sine, Rewriter& rewriter) {
  const Formula x(rewriter, sine.input(0));
  rewriter.replace(sine, ((x.apply(Op::exp) - (-x).apply(Op::exp)) * 0.5001).value());
  return true;
}

}  // namespace

// The linker sends the calls of each true function to the planted one.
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
    if (is_planted("slight"))
      rules.push_back({.name = "inflate", .roots = {Op::sinh}, .apply = inflate});
    return rules;
  }();
  return table;
}

runtime::KernelFunction planted_kernel(Op op, const runtime::Catalog::Entry* variant) {
  return true_kernel(op == Op::sin && is_planted("kernel") ? Op::cos : op, variant);
}

pith_status true_restore(pith_session*, const void*,
                         size_t) asm("__real_pith_session_restore_state");
pith_status planted_restore(pith_session*, const void*,
                            size_t) asm("__wrap_pith_session_restore_state");
pith_status true_cut(pith_session*, int64_t) asm("__real_pith_session_truncate_state");
pith_status planted_cut(pith_session*, int64_t) asm("__wrap_pith_session_truncate_state");
void true_reset(pith_session*) asm("__real_pith_session_reset_state");
void planted_reset(pith_session*) asm("__wrap_pith_session_reset_state");

pith_status planted_restore(pith_session* session, const void* bytes, size_t length) {
  return is_planted("restore") ? PITH_OK : true_restore(session, bytes, length);
}

pith_status planted_cut(pith_session* session, int64_t length) {
  return true_cut(session, is_planted("cut") ? length + 1 : length);
}

void planted_reset(pith_session* session) {
  if (!is_planted("reset")) true_reset(session);
}

}  // namespace pith
