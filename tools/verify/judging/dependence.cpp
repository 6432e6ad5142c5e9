#include "tools/verify/judging/dependence.h"

#include <algorithm>

namespace pith::verify {
namespace {

constexpr auto never = [](const Node&) { return false; };

/// Returns whether it marked anything.
bool mark(const Region& region, NodeTest is_source, NodeTest is_barrier, ValueSet& marked) {
  bool any = false;
  for (const Node* node : region.nodes()) {
    if (is_barrier(*node)) continue;
    const auto is_marked = [&](const Value* operand) { return marked.contains(operand); };
    bool depends = is_source(*node) || (!node->has(trait::shape_only) &&
                                        std::ranges::any_of(node->inputs(), is_marked));
    for (const Region* inner : node->regions()) {
      depends |= mark(*inner, is_source, is_barrier, marked);
      // A loop's state may come to depend on it in a later iteration.
      if (!depends || std::ranges::all_of(inner->arguments(), is_marked)) continue;
      marked.insert(inner->arguments().begin(), inner->arguments().end());
      mark(*inner, is_source, is_barrier, marked);
    }
    if (depends) marked.insert(node->outputs().begin(), node->outputs().end());
    any |= depends;
  }
  return any;
}

}  // namespace

ValueSet dependents(const Module& module, NodeTest is_source) {
  return dependents(module, is_source, never);
}

ValueSet dependents(const Module& module, NodeTest is_source, NodeTest is_barrier) {
  ValueSet marked;
  mark(module.body(), is_source, is_barrier, marked);
  return marked;
}

ValueSet dependents_of_inputs(const Module& module) {
  const Region& body = module.body();
  ValueSet marked(body.arguments().begin(), body.arguments().end());
  mark(body, never, never, marked);
  return marked;
}

}  // namespace pith::verify
