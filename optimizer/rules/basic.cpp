// The rules that every other one leans on: dead code, folding, identities and decided branches.
#include "optimizer/ir/folding.h"
#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

// A node whose results nobody reads -> nothing
bool dead_code(Node& node, Rewriter& /*rewriter*/) {
  if (!is_dead(node)) return false;
  node.erase();
  return true;
}

// op(constants) -> constant
bool fold_constants(Node& node, Rewriter& rewriter) {
  if (!node.regions().empty() || node.has(trait::impure)) return false;
  std::vector<Inferred> known;
  for (const Value* output : node.outputs()) known.push_back({output->type, output->contents});
  const auto folded = fold(Operation::of(node), known, node.module().fold_budget);
  if (!folded) return false;
  Values constants;
  for (const Constant& constant : *folded) constants.push_back(&rewriter.constant(constant));
  rewriter.replace(node, constants);
  return true;
}

// identity(x) -> x
bool drop_identity(Node& identity, Rewriter& rewriter) {
  rewriter.replace(identity, identity.input(0));
  return true;
}

// if(true) {a} {b} -> a
bool if_const_cond(Node& branch, Rewriter& rewriter) {
  const Constant* condition = branch.input(0).constant();
  if (condition == nullptr || condition->count() != 1) return false;
  Region& taken = branch.region(condition->integer(0) != 0 ? 0 : 1);
  if (taken.fails()) return false;
  for (const Value* output : branch.outputs()) {
    if (!compatible(output->type, taken.results()[output->index()]->type)) return false;
  }
  rewriter.replace(branch, rewriter.inline_region(taken));
  return true;
}

}  // namespace

std::vector<Rule> basic_rules() {
  return {
      {"dead-code", "a node whose results nobody reads -> nothing", Phase::simplify, Tier::exact,
       Goal::time, Roots::all(), dead_code},
      {"fold-constants", "op(constants) -> constant", Phase::simplify, Tier::exact, Goal::time,
       Roots::all(), fold_constants},
      {"drop-identity",
       "identity(x) -> x",
       Phase::simplify,
       Tier::exact,
       Goal::time,
       {Op::identity},
       drop_identity},
      {"if-const-cond",
       "if(true) {a} {b} -> a",
       Phase::simplify,
       Tier::exact,
       Goal::time,
       {Op::if_},
       if_const_cond},
  };
}

}  // namespace pith
