#include "tools/verify/judging/dependence.h"

#include <algorithm>

namespace pith::verify {
namespace {

/// Returns whether it marked anything.
bool mark(const Region& region, FunctionRef<bool(const Node&)> is_source, ValueSet& marked) {
  bool any = false;
  for (const Node* node : region.nodes()) {
    const auto is_marked = [&](const Value* operand) { return marked.contains(operand); };
    bool depends = is_source(*node) || (!node->has(trait::shape_only) &&
                                        std::ranges::any_of(node->inputs(), is_marked));
    for (const Region* inner : node->regions()) {
      depends |= mark(*inner, is_source, marked);
      // A loop's state may come to depend on it in a later iteration.
      if (!depends || std::ranges::all_of(inner->arguments(), is_marked)) continue;
      marked.insert(inner->arguments().begin(), inner->arguments().end());
      mark(*inner, is_source, marked);
    }
    if (depends) marked.insert(node->outputs().begin(), node->outputs().end());
    any |= depends;
  }
  return any;
}

}  // namespace

ValueSet dependents(const Module& module, FunctionRef<bool(const Node&)> is_source) {
  ValueSet marked;
  mark(module.body(), is_source, marked);
  return marked;
}

ValueSet dependents_of_inputs(const Module& module) {
  const Region& body = module.body();
  ValueSet marked(body.arguments().begin(), body.arguments().end());
  mark(body, [](const Node&) { return false; }, marked);
  return marked;
}

}  // namespace pith::verify
