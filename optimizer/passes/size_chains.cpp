// Replaces the chains in which graphs compute shapes by single `sizes` nodes.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "optimizer/passes/families.h"
#include "optimizer/rewrite/rewriter.h"

namespace pith {
namespace {

bool exists(const Value& value) {
  return value.producer() == nullptr || !value.producer()->erased();
}

bool computes_sizes(const Node& node) {
  if (node.outputs().size() != 1 || !node.regions().empty() || !is_pure(node)) return false;
  const Value& result = node.output();
  return result.element() == ElementType::i64 && result.contents && !result.uses().empty() &&
         result.type.rank() <= 1 && result.contents->size() <= 2 * limits::rank &&
         std::ranges::none_of(*result.contents, involves_data);
}

class Collapser {
 public:
  explicit Collapser(Tier allowed) : allowed_(allowed) {}

  void collapse(const Region& region) {
    scopes_.emplace_back();
    for (Value* argument : region.arguments()) offer_axes(*argument);
    for (Node* node : region.nodes()) {
      if (node->erased() || (computes_sizes(*node) && collapse(*node))) continue;
      for (const Region* inner : node->regions()) collapse(*inner);
      for (Value* output : node->outputs()) offer_axes(*output);
    }
    scopes_.pop_back();
  }

  int64_t hits = 0;

 private:
  /// A list of sizes, and whether it is a scalar.
  using Key = std::pair<std::vector<std::pair<const SizeExpression*, int64_t>>, bool>;

  struct Scope {
    std::unordered_map<const SizeExpression*, SizeSource> sources;
    std::map<Key, Value*> computed;
  };

  std::optional<SizeSource> find_source(Size symbol) const {
    for (const Scope& scope : scopes_) {
      const auto entry = scope.sources.find(symbol.expression());
      if (entry != scope.sources.end() && exists(*entry->second.value)) return entry->second;
    }
    return std::nullopt;
  }

  Value* find_computed(const Key& key) const {
    for (const Scope& scope : scopes_) {
      const auto entry = scope.computed.find(key);
      if (entry != scope.computed.end() && exists(*entry->second)) return entry->second;
    }
    return nullptr;
  }

  void offer_axes(Value& value) {
    if (!value.type.is_tensor() || !value.type.ranked()) return;
    for (size_t axis = 0; axis < value.type.rank(); ++axis) {
      const Size size = (*value.type.shape)[axis];
      if (size.is_constant() || last_operation(size) || find_source(size)) continue;
      scopes_.back().sources[size.expression()] = {&value, axis};
    }
  }

  /// Returns whether the node is gone.
  bool collapse(Node& node) {
    const std::vector<Size> sizes = *node.output().contents;
    Key key{{}, node.output().type.rank() == 0};
    for (const Size size : sizes) key.first.emplace_back(size.expression(), size.value());

    Rewriter rewriter(node, allowed_);
    Value* result = find_computed(key);
    if (result == nullptr) {
      result = rewriter.sizes(sizes, [&](Size size) { return find_source(size); }, key.second);
      const Node* made = result != nullptr ? result->producer() : nullptr;
      const bool is_same = made != nullptr && node.op() == Op::sizes &&
                           node.attributes() == made->attributes() &&
                           std::ranges::equal(node.inputs(), made->inputs());
      if (result == nullptr || is_same) result = &node.output();
      scopes_.back().computed[key] = result;
    }
    if (result != &node.output()) {
      rewriter.replace(node, *result);
      ++hits;
    }
    rewriter.finish();
    return node.erased();
  }

  Tier allowed_;
  std::vector<Scope> scopes_;
};

/// Each symbol is read from the first value that has it as a size, which is most often an input of
/// the model. So no other value is held on to, or kept from a fusion, just for its shape.
int64_t collapse_size_chains(Module& module, Tier allowed) {
  Collapser collapser(allowed);
  collapser.collapse(module.body());
  return collapser.hits;
}

}  // namespace

std::vector<Rule> size_chain_rules() {
  return {graph_pass("collapse-size-chains", "concat(gather(shape(x)), ...) -> sizes(x)",
                     collapse_size_chains)};
}

}  // namespace pith
