// The operands of the operator tree_leaves.
//
// `roots` is an i32 vector of links, and `nodes` is i32 [count, 4], a TreeNode in each row. A link
// is the index of a node, or ~n for the leaf n. A node links only to later ones, so every walk
// ends. `thresholds` has an entry for each node. It and `members` are of the type of x: f32 or f64.
#pragma once

#include <cstdint>

namespace pith {

struct TreeNode {
  /// The bits of `test`: how a feature may stand to the node's threshold.
  enum Outcome : int32_t {
    below = 1 << 0,
    equal = 1 << 1,
    above = 1 << 2,
    /// The feature is NaN.
    missing = 1 << 3,
    /// Asks whether the feature is in a set, which a NaN ends, in place of comparing it.
    member = 1 << 4,
  };
  /// The bits of `test` from this one on say where in `members` the set starts.
  static constexpr int set_shift = 5;
  static constexpr int64_t fields = 4;

  int32_t feature;
  /// The outcomes that lead to `if_true`.
  int32_t test;
  int32_t if_true;
  int32_t if_false;
};

static_assert(sizeof(TreeNode) == TreeNode::fields * sizeof(int32_t));

}  // namespace pith
