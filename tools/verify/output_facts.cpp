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

/// All results of a branch or a loop count as random if anything in it is.
bool mark_random(const Region& region, std::unordered_set<const Value*>& random) {
  bool any = false;
  for (const Node* node : region.nodes()) {
    bool is_random =
        node->op() == Op::random || std::ranges::any_of(node->inputs(), [&](const Value* operand) {
          return random.contains(operand);
        });
    for (const Region* inner : node->regions()) is_random |= mark_random(*inner, random);
    if (is_random) random.insert(node->outputs().begin(), node->outputs().end());
    any |= is_random;
  }
  return any;
}

}  // namespace

std::map<std::string, OutputFacts> output_facts(const Module& module) {
  std::unordered_set<const Value*> random;
  mark_random(module.body(), random);
  std::map<std::string, OutputFacts> facts;
  for (size_t i = 0; i < module.output_names.size(); ++i) {
    const Value* value = module.body().results()[i];
    facts[module.output_names[i]] = {meaning_of(*value), random.contains(value)};
  }
  return facts;
}

std::optional<int> activation_bits(const Module& module) {
  int fewest = 32;
  walk(module.body(), [&](const Node& node) {
    if (node.outputs().empty() || node.has(trait::moves)) return;
    const ElementType element = node.output().element();
    if (node.op() == Op::quantize || is_real(element)) {
      fewest = std::min<int>(fewest, info(element).bits);
    }
  });
  return fewest < 32 ? std::optional(fewest) : std::nullopt;
}

}  // namespace pith::verify
