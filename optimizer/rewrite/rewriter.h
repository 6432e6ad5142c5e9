// How a rule changes the graph.
#pragma once

#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"
#include "optimizer/rewrite/rule.h"

namespace pith {

/// A builder that adds just before the rule's root.
class Rewriter : public Builder {
 public:
  Rewriter(Node& root, Tier allowed);

  bool allows(Tier tier) const { return tier <= allowed_; }

  /// Makes every user of `old` read `replacement`, which must have a compatible type.
  void replace(Value& old, Value& replacement);
  /// Replaces a node's results, and erases it.
  void replace(Node& node, Value& replacement);
  void replace(Node& node, const Values& replacements);

  /// Moves the nodes of a region that does not fail to this place, and returns what it yielded.
  Values inline_region(Region& region, const Values& arguments = {});

  /// Expands `value` to the shape that it has when broadcast against `other`.
  Value& broadcast_against(Value& value, Value& other);

  /// The driver calls this once the rule has returned. It erases what was left unused, and credits
  /// the origins of the nodes that it absorbed to their replacement.
  void finish();

 private:
  Node& root_;
  Values released_;
  Node* successor_ = nullptr;
  Tier allowed_;
  SizeAlgebra::Mark start_;
  size_t first_new_node_;
};

}  // namespace pith
