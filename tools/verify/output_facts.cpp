#include "tools/verify/output_facts.h"

#include <algorithm>
#include <unordered_set>

namespace pith::verify {
namespace {

Meaning meaning_of(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr || !value.type.ranked() || value.type.rank() > 3) return Meaning::plain;
  switch (node->op()) {
    case Op::softmax:
    case Op::log_softmax: {
      const int64_t axis = node->attributes().integer("axis");
      if (axis != -1 && axis != std::ssize(*value.type.shape) - 1) return Meaning::plain;
      return node->op() == Op::softmax ? Meaning::probabilities : Meaning::logits;
    }
    case Op::dense:
    case Op::quantized_dense:
      return node->attributes().integer("activation") == 0 ? Meaning::logits : Meaning::plain;
    case Op::matmul: return Meaning::logits;
    case Op::identity:
    case Op::cast: return meaning_of(node->input(0));
    case Op::add:
      if (node->input(0).constant() != nullptr) return meaning_of(node->input(1));
      return node->input(1).constant() != nullptr ? meaning_of(node->input(0)) : Meaning::plain;
    case Op::if_:
      return meaning_of(*node->region(node->region(0).fails() ? 1 : 0).results()[value.index()]);
    default: return Meaning::plain;
  }
}

using ValueSet = std::unordered_set<const Value*>;

/// Marks what depends on a source. All results of a branch or a loop do if anything in it does.
bool mark(const Region& region, FunctionRef<bool(const Node&)> is_source, ValueSet& marked) {
  bool any = false;
  for (const Node* node : region.nodes()) {
    const auto is_marked = [&](const Value* operand) { return marked.contains(operand); };
    bool depends = is_source(*node) || std::ranges::any_of(node->inputs(), is_marked);
    for (const Region* inner : node->regions()) depends |= mark(*inner, is_source, marked);
    if (depends) marked.insert(node->outputs().begin(), node->outputs().end());
    any |= depends;
  }
  return any;
}

bool rounds_to(const Node& node, int bits) {
  if (node.outputs().empty() || node.has(trait::moves)) return false;
  const ElementType element = node.output().element();
  return (node.op() == Op::quantize || is_real(element)) && info(element).bits <= bits;
}

}  // namespace

std::map<std::string, OutputFacts> output_facts(const Module& module) {
  const auto dependents = [&](FunctionRef<bool(const Node&)> is_source) {
    ValueSet marked;
    mark(module.body(), is_source, marked);
    return marked;
  };
  const ValueSet random = dependents([](const Node& node) { return node.op() == Op::random; });
  const ValueSet halves = dependents([](const Node& node) { return rounds_to(node, 16); });
  const ValueSet bytes = dependents([](const Node& node) { return rounds_to(node, 8); });
  std::map<std::string, OutputFacts> facts;
  for (size_t i = 0; i < module.output_names.size(); ++i) {
    const Value* value = module.body().results()[i];
    facts[module.output_names[i]] = {meaning_of(*value), random.contains(value),
                                     halves.contains(value), bytes.contains(value)};
  }
  return facts;
}

}  // namespace pith::verify
