// The rules that every other one leans on: dead code, folding and identities.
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
  const std::optional<Values> constants = fold(Operation::of(node), known, node.module());
  if (constants) rewriter.replace(node, *constants);
  return constants.has_value();
}

// identity(x) -> x
bool drop_identity(Node& identity, Rewriter& rewriter) {
  rewriter.replace(identity, identity.input(0));
  return true;
}

}  // namespace

std::vector<Rule> basic_rules() {
  return {
      rule("dead-code", "a node whose results nobody reads -> nothing", Roots::all(), dead_code),
      rule("fold-constants", "op(constants) -> constant", Roots::all(), fold_constants),
      rule("drop-identity", "identity(x) -> x", {Op::identity}, drop_identity),
  };
}

}  // namespace pith
