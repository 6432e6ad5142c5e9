// The places in a graph that work as well on transposed tensors, and how each is changed to do so.
#pragma once

#include <vector>

#include "optimizer/rewrite/rule.h"
#include "optimizer/rules/axes.h"

namespace pith {

/// An operator, one result of an `if`, or one state of a loop. If all of its operands are
/// transposed in one way, then so are its results. Other operands and results stay as they are.
struct LayoutSite {
  Node* node;
  /// Those of a lower rank than the permutation's are broadcast.
  std::vector<Use> operands;
  Values results;
};

/// Returns the sites of a node that can take this permutation.
std::vector<LayoutSite> layout_sites(Node& node, const Permutation& order, Tier allowed);

/// Puts a transpose before each operand and its inverse after each result, and changes the site to
/// match. The graph computes what it did.
void transpose_site(const LayoutSite& site, const Permutation& order);

}  // namespace pith
