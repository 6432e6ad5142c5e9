// Decision trees as tables. Every row walks down every tree at once, one level in each step.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "optimizer/decompose/decompositions.h"
#include "optimizer/decompose/loops.h"
#include "schema/tree_node.h"

namespace pith {
namespace {

using enum ElementType;

/// Deeper trees are walked in a loop.
constexpr int64_t most_unrolled_levels = 8;

/// How a feature stands to a threshold. Each passes one more than the last of the comparisons
/// x = x, x <= threshold and x < threshold.
enum Outcome : uint8_t { missing, above, equal, below, outcomes };

/// A node that only compares. Its links are those of a `TreeNode`.
struct Fork {
  int64_t feature;
  double threshold;
  std::array<int64_t, outcomes> links;
};

class Forks {
 public:
  /// Throws a `TypeError` if the tables are malformed.
  Forks(const Constant& nodes, const Constant& thresholds, std::span<const double> members)
      : all(nodes.shape()[0]), depths_(all.size()) {
    const std::vector<int64_t> fields = nodes.integers();
    const std::vector<double> limits = thresholds.reals();
    for (int64_t index = std::ssize(depths_); index-- > 0;) {
      const int64_t* node = &fields[index * TreeNode::fields];
      const auto [feature, test, if_true, if_false] = std::tie(node[0], node[1], node[2], node[3]);
      if (feature < 0) throw TypeError("a tree asks for the feature {}", feature);
      const auto link = [&](TreeNode::Outcome outcome) {
        return (test & outcome) != 0 ? node[2] : node[3];
      };
      Fork fork = {feature,
                   limits[index],
                   {link(TreeNode::missing), link(TreeNode::above), link(TreeNode::equal),
                    link(TreeNode::below)}};
      size_t levels = 1;
      if ((test & TreeNode::member) != 0) {
        const std::vector<double> set = set_at(members, test >> TreeNode::set_shift);
        fork.links = {fork.links[missing], if_false, set.empty() ? if_false : if_true, if_false};
        if (!set.empty()) fork = search(fork, set);
        levels = std::max<size_t>(std::bit_width(set.size()), 1);
      }
      all[index] = fork;
      depths_[index] = levels + std::max(depth(if_true, index), depth(if_false, index));
    }
  }

  /// Returns the most steps from a link to a leaf. The link must lead beyond the node `from`.
  int64_t depth(int64_t link, int64_t from = -1) const {
    if (link < 0) return 0;
    if (link <= from || link >= std::ssize(depths_)) throw TypeError("a tree has a bad link");
    return depths_[link];
  }

  /// Whether any fork tells this outcome from the one before.
  bool tells_apart(size_t outcome) const {
    return std::ranges::any_of(
        all, [&](const Fork& fork) { return fork.links[outcome] != fork.links[outcome - 1]; });
  }

  std::vector<Fork> all;

 private:
  static std::vector<double> set_at(std::span<const double> members, size_t start) {
    std::vector<double> set;
    for (; start < members.size() && !std::isnan(members[start]); ++start) {
      set.push_back(members[start]);
    }
    std::ranges::sort(set);
    return set;
  }

  /// Makes `fork` the top of a binary search through a sorted set, and adds the forks below it.
  Fork search(const Fork& fork, std::span<const double> set) {
    const size_t middle = set.size() / 2;
    Fork top = fork;
    top.threshold = set[middle];
    for (const Outcome side : {below, above}) {
      const auto half = side == below ? set.first(middle) : set.subspan(middle + 1);
      if (half.empty()) continue;
      const Fork next = search(fork, half);
      top.links[side] = std::ssize(all);
      all.push_back(next);
    }
    return top;
  }

  std::vector<int64_t> depths_;
};

/// The forks as vectors. Outcomes that no fork tells apart share a link, and need no comparison:
/// scikit-learn's trees take only one.
struct Tables {
  Tables(const Forks& forks, const Formula& x) {
    for (const Outcome outcome : {above, equal, below}) {
      if (forks.tells_apart(outcome)) told_apart.push_back(outcome);
    }
    std::vector<int64_t> all_features;
    std::vector<double> all_thresholds;
    std::vector<int64_t> all_links;
    for (const Fork& fork : forks.all) {
      all_features.push_back(fork.feature);
      all_thresholds.push_back(fork.threshold);
      all_links.push_back(fork.links[missing]);
      for (const Outcome outcome : told_apart) all_links.push_back(fork.links[outcome]);
      width = std::max(width, fork.feature + 1);
    }
    const auto table = [&](const std::vector<int64_t>& numbers) {
      return x.constant(Constant::of_integers(i32, {std::ssize(numbers)}, numbers));
    };
    features = table(all_features);
    thresholds = x.reals(all_thresholds);
    links = table(all_links);
  }

  /// Follows links [rows, trees] one level down. `starts` says where each row begins in `values`.
  Formula step(const Formula& reached, const Formula& values, const Formula& starts) const {
    const Formula fork = maximum(reached, 0);
    const auto entry = [&](const Formula& table, const Formula& index) {
      return reached.with(table).gather(index);
    };
    const Formula x = entry(values, entry(features, fork) + starts);
    const Formula threshold = entry(thresholds, fork);
    Formula slot = fork * static_cast<double>(told_apart.size() + 1);
    for (const Outcome outcome : told_apart) {
      slot = slot + words(outcome == below   ? x < threshold
                          : outcome == equal ? x <= threshold
                                             : equals(x, x));
    }
    return where(reached < 0, reached, entry(links, slot));
  }

  std::vector<Outcome> told_apart;
  /// How many features a row must have.
  int64_t width = 0;
  Formula features = 0;
  Formula thresholds = 0;
  Formula links = 0;
};

}  // namespace

Results expand_trees(const Match& match) {
  if (!has_constant_operands(match.node, 1)) return {};
  const auto constant = [&](size_t operand) { return *match.node.input(operand).constant(); };
  const Forks forks(constant(2), constant(3),
                    match.has(4) ? constant(4).reals() : std::vector<double>());
  int64_t levels = 0;
  for (const int64_t root : constant(1).integers()) levels = std::max(levels, forks.depth(root));

  const Tables tables(forks, match[0]);
  // The gather fails on rows that are too short, where an offset would stray into the next row.
  const Formula x = less_equal(tables.width, match.x().size(1)).holds()
                        ? match[0]
                        : match[0].gather(match[0].integers({tables.width}).iota(), 1);
  const Formula values = x.flattened();
  const Formula starts = words(x.positions(0)).unsqueeze({1}) * length(x, 1, i32);
  Formula reached = match[1].expand({x.size(0), match[1].size(0)});
  if (levels > most_unrolled_levels) {
    const auto step = [&](const Formula& turn, const Formula::List& state) -> Formula::List {
      return {tables.step(state[0], values, turn.with(starts))};
    };
    reached = repeat(x.integers({levels}), {reached}, step)[0];
  } else {
    for (int64_t level = 0; level < levels; ++level) reached = tables.step(reached, values, starts);
  }
  return {maximum(-1 - reached, 0).cast(i64)};
}

}  // namespace pith
