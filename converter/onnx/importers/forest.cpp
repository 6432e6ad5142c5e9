#include "converter/onnx/importers/forest.h"

#include <algorithm>
#include <cmath>

#include "schema/tree_node.h"

namespace pith {
namespace {

void check_links(const NodeImport& node, const Forest& forest) {
  const auto check = [&](Forest::Link link) {
    if (link < std::ssize(forest.branches) && ~link < std::ssize(forest.leaves)) return;
    node.invalid("a tree leads to {} {}, which does not exist", link < 0 ? "leaf" : "node",
                 std::max(link, ~link));
  };
  if (forest.roots.empty()) node.invalid("{} has no trees", node.op_type());
  std::ranges::for_each(forest.roots, check);
  for (const Forest::Branch& branch : forest.branches) {
    check(branch.if_true);
    check(branch.if_false);
    if (branch.feature < 0 || branch.feature > INT32_MAX) {
      node.invalid("a tree asks for the feature {}", branch.feature);
    }
  }
}

/// Orders the branches depth first, and each after all that lead to it.
std::vector<int64_t> forward_order(const NodeImport& node, const Forest& forest) {
  std::vector<int64_t> parents(forest.branches.size());
  for (const Forest::Branch& branch : forest.branches) {
    for (const Forest::Link link : {branch.if_true, branch.if_false}) {
      if (link >= 0) ++parents[link];
    }
  }
  std::vector<int64_t> ready;
  for (int64_t index = std::ssize(parents); index-- > 0;) {
    if (parents[index] == 0) ready.push_back(index);
  }
  std::vector<int64_t> order;
  while (!ready.empty()) {
    const Forest::Branch& branch = forest.branches[order.emplace_back(ready.back())];
    ready.pop_back();
    for (const Forest::Link link : {branch.if_false, branch.if_true}) {
      if (link >= 0 && --parents[link] == 0) ready.push_back(link);
    }
  }
  if (order.size() != parents.size()) node.invalid("the nodes of a tree form a cycle");
  return order;
}

/// Finds the leaf that each row reaches in each tree.
Formula find_leaves(const NodeImport& node, const Forest& forest, const Formula& x) {
  const std::vector<int64_t> order = forward_order(node, forest);
  std::vector<int32_t> positions(order.size());
  for (size_t index = 0; index < order.size(); ++index) positions[order[index]] = index;
  const auto moved = [&](Forest::Link link) {
    return link < 0 ? static_cast<int32_t>(link) : positions[link];
  };

  std::vector<TreeNode> nodes;
  std::vector<double> thresholds;
  std::vector<double> members;
  for (const int64_t index : order) {
    const Forest::Branch& branch = forest.branches[index];
    if (x.type().size(1).constant().value_or(INT64_MAX) <= branch.feature) {
      throw TypeError("a tree asks for the feature {} of {}", branch.feature, to_string(x.type()));
    }
    int32_t test = branch.test;
    if ((test & TreeNode::member) != 0) {
      if (members.size() > INT32_MAX >> TreeNode::set_shift) {
        node.unsupported("the trees' sets have over {} members", INT32_MAX >> TreeNode::set_shift);
      }
      test |= static_cast<int32_t>(members.size() << TreeNode::set_shift);
      members.insert(members.end(), branch.members.begin(), branch.members.end());
      members.push_back(NAN);
    } else if (std::isnan(branch.threshold)) {
      // Only "unequal" holds of a NaN threshold, and then of every feature.
      constexpr int32_t unequal = TreeNode::below | TreeNode::above;
      test = (test & unequal) == unequal ? test | TreeNode::equal : test & TreeNode::missing;
    }
    nodes.push_back({static_cast<int32_t>(branch.feature), test, moved(branch.if_true),
                     moved(branch.if_false)});
    thresholds.push_back(branch.threshold);
  }
  std::vector<int32_t> roots;
  std::ranges::transform(forest.roots, std::back_inserter(roots), moved);

  Formula::List operands = {
      x.constant(vector_of(roots)),
      x.constant(
          Constant::copy(ElementType::i32, {std::ssize(nodes), TreeNode::fields}, nodes.data())),
      x.reals(thresholds)};
  if (!members.empty()) operands.push_back(x.reals(members));
  return x.apply(Op::tree_leaves, operands);
}

/// How votes for one target become one.
struct Tally {
  double of(double a, double b) const {
    return combine == Combine::add   ? a + b
           : combine == Combine::min ? std::min(a, b)
                                     : std::max(a, b);
  }

  Combine combine;
  Op reduction;
  double neutral;
};

Tally tally_for(Aggregate aggregate) {
  if (aggregate == Aggregate::min) return {Combine::min, Op::reduce_min, INFINITY};
  if (aggregate == Aggregate::max) return {Combine::max, Op::reduce_max, -INFINITY};
  return {Combine::add, Op::reduce_sum, 0};
}

/// Counts the votes with a table that has a column for every target.
Formula count_dense(const Forest& forest, const Formula& reached, ElementType element,
                    int64_t targets, const Tally& tally) {
  const int64_t leaves = std::ssize(forest.leaves);
  std::vector<double> weights(leaves * targets, tally.neutral);
  for (int64_t leaf = 0; leaf < leaves; ++leaf) {
    for (const auto& [target, weight] : forest.leaves[leaf]) {
      weights[leaf * targets + target] = tally.of(weights[leaf * targets + target], weight);
    }
  }
  const Formula table = reached.constant(Constant::of_reals(element, {leaves, targets}, weights));
  return table.gather(reached).reduce(tally.reduction, {1});
}

/// Counts the votes with tables that have `width` pairs of a target and a weight for each leaf.
Formula count_sparse(const Forest& forest, const Formula& reached, ElementType element,
                     int64_t targets, int64_t width, const Tally& tally) {
  const int64_t leaves = std::ssize(forest.leaves);
  std::vector<int32_t> columns(leaves * width);
  std::vector<double> weights(leaves * width, tally.neutral);
  for (int64_t leaf = 0; leaf < leaves; ++leaf) {
    for (int64_t slot = leaf * width; const auto& [target, weight] : forest.leaves[leaf]) {
      columns[slot] = static_cast<int32_t>(target);
      weights[slot++] = weight;
    }
  }
  const auto picked = [&](const Constant& table) {
    return reached.constant(table).gather(reached).merge_axes(1);
  };
  const Formula votes = picked(Constant::of_reals(element, {leaves, width}, weights));
  return emit(Op::scatter_elements,
              {votes.scalar(tally.neutral).expand({reached.size(0), reached.integers({targets})}),
               picked(Constant::of({leaves, width}, columns)), votes},
              {{"axis", 1}, {"combine", tally.combine}});
}

}  // namespace

Formula Forest::scores(const NodeImport& node, const Formula& x, int64_t targets,
                       Aggregate aggregate) const {
  if (targets < 1 || targets > INT32_MAX) node.invalid("there cannot be {} targets", targets);
  check_links(node, *this);
  int64_t width = 1;
  int64_t all_votes = 0;
  for (const std::vector<Vote>& votes : leaves) {
    width = std::max(width, std::ssize(votes));
    all_votes += std::ssize(votes);
    for (const Vote& vote : votes) {
      if (vote.target >= 0 && vote.target < targets) continue;
      node.invalid("a leaf votes for target {}, but there are {}", vote.target, targets);
    }
  }
  // Each leaf takes as much room as the widest, which a small file must not make huge.
  constexpr int64_t most_spare_cells = int64_t{1} << 24;
  if (std::ssize(leaves) * width > most_spare_cells + 16 * all_votes) {
    node.unsupported("one of the trees' {} leaves has {} votes, and most have far fewer",
                     leaves.size(), width);
  }
  const Formula reached = find_leaves(node, *this, x);
  const Tally tally = tally_for(aggregate);
  const Formula totals = targets <= 2 * width
                             ? count_dense(*this, reached, x.element(), targets, tally)
                             : count_sparse(*this, reached, x.element(), targets, width, tally);
  if (aggregate == Aggregate::average) return totals / roots.size();
  return aggregate == Aggregate::sum ? totals : where(equals(totals, tally.neutral), 0, totals);
}

}  // namespace pith
