#include "optimizer/rewrite/rewriter.h"

#include <algorithm>
#include <stdexcept>

#include "optimizer/ir/inference.h"

namespace pith {
namespace {

constexpr size_t most_origins = 16;

void add_origins(Node& node, std::span<const std::string_view> origins) {
  for (const std::string_view origin : origins) {
    if (node.origins.size() < most_origins && std::ranges::count(node.origins, origin) == 0) {
      node.origins.push_back(origin);
    }
  }
}

}  // namespace

Rewriter::Rewriter(Node& root, Tier allowed)
    : Builder(root),
      root_(root),
      allowed_(allowed),
      start_(root.module().sizes().mark()),
      first_new_node_(root.module().node_count()) {}

void Rewriter::replace(Value& old, Value& replacement) {
  if (!compatible(old.type, replacement.type)) {
    throw std::logic_error("a rewrite of " + std::string(name_of(root_.op())) + " replaces " +
                           to_string(old.type) + " with " + to_string(replacement.type));
  }
  Node* producer = replacement.producer();
  if (producer != nullptr && producer->id() >= first_new_node_) {
    // A new node keeps all that was known of the value it stands for.
    const Inferred own{replacement.type, replacement.contents};
    replacement.type = old.type;
    replacement.contents = old.contents;
    refine(replacement, own, start_);
    replacement.name = old.name;
    successor_ = producer;
  }
  released_.push_back(&old);
  for (const Use use : std::vector(old.uses().begin(), old.uses().end())) {
    // The replacement may be computed from the old value.
    if (use.user->id() < first_new_node_) use.user->set_input(use.operand, &replacement);
  }
}

void Rewriter::replace(Node& node, Value& replacement) { replace(node, Values{replacement}); }

void Rewriter::replace(Node& node, const Values& replacements) {
  for (Value* output : node.outputs()) {
    Value& replacement = *replacements.at(output->index());
    replace(*output, replacement);
    output->replace_uses_with(replacement);
  }
  released_.insert(released_.end(), node.inputs().begin(), node.inputs().end());
  node.erase();
}

Values Rewriter::inline_region(Region& region, const Values& arguments) {
  for (Value* argument : region.arguments()) {
    argument->replace_uses_with(*arguments.at(argument->index()));
  }
  Values results = region.results();
  region.last()->erase();
  for (Node* node : region.nodes()) node->move_to(this->region(), &root_);
  return results;
}

Value& Rewriter::broadcast_against(Value& value, Value& other) {
  return is_shape_neutral(other, value) ? value : emit(Op::expand, {value, shape_of(other)});
}

void Rewriter::finish() {
  // What a rule built and did not use lies just before its root.
  for (Node* node = root_.previous(); node != nullptr && node->id() >= first_new_node_;
       node = node->previous()) {
    released_.insert(released_.begin(), node->outputs().begin(), node->outputs().end());
  }
  while (!released_.empty()) {
    const Value* value = released_.back();
    released_.pop_back();
    Node* node = value != nullptr ? value->producer() : nullptr;
    if (node == nullptr || node->erased() || !is_dead(*node)) continue;
    if (successor_ != nullptr) add_origins(*successor_, node->origins);
    released_.insert(released_.end(), node->inputs().begin(), node->inputs().end());
    node->erase();
  }
}

}  // namespace pith
