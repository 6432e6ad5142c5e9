// TreeEnsemble and its two forerunners, whose attributes are read into a Forest.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/forest.h"
#include "converter/onnx/importers/ml_operands.h"
#include "schema/tree_node.h"

namespace pith {
namespace {

struct Mode {
  std::string_view name;
  int32_t test;
};

/// TreeEnsemble numbers these in this order.
constexpr auto modes = std::to_array<Mode>({
    {"BRANCH_LEQ", TreeNode::below | TreeNode::equal},
    {"BRANCH_LT", TreeNode::below},
    {"BRANCH_GTE", TreeNode::above | TreeNode::equal},
    {"BRANCH_GT", TreeNode::above},
    {"BRANCH_EQ", TreeNode::equal},
    {"BRANCH_NEQ", TreeNode::below | TreeNode::above | TreeNode::missing},
    {"BRANCH_MEMBER", TreeNode::member},
});

/// Reads attributes that are the columns of one table.
struct Table {
  template <class List>
  List column(std::string_view name, List list) const {
    expect_count(node, fmt::format("entries in `{}`", name), std::ssize(list), rows);
    return list;
  }
  std::vector<int64_t> integers(std::string_view name) const {
    return column(name, node.integers(name));
  }
  /// Reads a list, or the tensor that may stand in for it.
  std::vector<double> reals(const std::string& name) const {
    return column(name, numbers_in(node, {name + "_as_tensor", name}).reals());
  }

  NodeImport& node;
  int64_t rows;
};

/// Gives each node the outcome `missing` if NaN takes its true branch.
std::vector<int64_t> missing_outcomes(const Table& nodes) {
  constexpr std::string_view name = "nodes_missing_value_tracks_true";
  std::vector<int64_t> outcomes = nodes.node.integers(name, {});
  if (outcomes.empty()) outcomes.resize(nodes.rows);
  for (int64_t& outcome : outcomes) outcome = outcome != 0 ? TreeNode::missing : 0;
  return nodes.column(name, outcomes);
}

/// Checks a number that stands for one of `count` alternatives.
size_t alternative(const NodeImport& node, std::string_view name, double number, size_t count) {
  if (!(number >= 0 && number < count)) node.invalid("`{}` cannot be {}", name, number);
  return static_cast<size_t>(number);
}

/// Reads the form of TreeEnsemble, which numbers branches and leaves apart.
Forest read_indexed_forest(NodeImport& node) {
  node.ignore("nodes_hitrates");
  const std::vector<int64_t> features = node.integers("nodes_featureids");
  const Table nodes = {node, std::ssize(features)};
  const auto links = [&](std::string_view indices, std::string_view leaf_flags) {
    std::vector<Forest::Link> list = nodes.integers(indices);
    const std::vector<int64_t> is_leaf = nodes.integers(leaf_flags);
    for (size_t i = 0; i < list.size(); ++i) {
      if (list[i] < 0) node.invalid("`{}` cannot hold {}", indices, list[i]);
      if (is_leaf[i] != 0) list[i] = ~list[i];
    }
    return list;
  };
  const auto if_true = links("nodes_truenodeids", "nodes_trueleafs");
  const auto if_false = links("nodes_falsenodeids", "nodes_falseleafs");
  const auto mode_numbers = nodes.column("nodes_modes", node.tensor("nodes_modes").reals());
  const auto splits = nodes.column("nodes_splits", node.tensor("nodes_splits").reals());
  const auto missing = missing_outcomes(nodes);
  const auto members = node.has("membership_values") ? node.tensor("membership_values").reals()
                                                     : std::vector<double>();

  Forest forest = {.roots = node.integers("tree_roots")};
  auto member = members.begin();
  for (size_t i = 0; i < features.size(); ++i) {
    const Mode& mode = modes[alternative(node, "nodes_modes", mode_numbers[i], modes.size())];
    const auto test = static_cast<int32_t>(mode.test | missing[i]);
    forest.branches.push_back({features[i], test, splits[i], if_true[i], if_false[i]});
    if (mode.test != TreeNode::member) continue;
    if (member == members.end()) node.invalid("`membership_values` has too few sets");
    const auto end = std::find_if(member, members.end(), [](double x) { return std::isnan(x); });
    forest.branches.back().members.assign(member, end);
    member = end == members.end() ? end : end + 1;
  }
  const std::vector<double> weights = node.tensor("leaf_weights").reals();
  const auto targets = Table{node, std::ssize(weights)}.integers("leaf_targetids");
  for (size_t i = 0; i < weights.size(); ++i) forest.leaves.push_back({{targets[i], weights[i]}});
  return forest;
}

void import_tree_ensemble(NodeImport& node) {
  const auto numbered = [&](std::string_view name, auto usual, auto last) {
    const auto number = node.integer(name, static_cast<int64_t>(usual));
    return decltype(last)(alternative(node, name, number, static_cast<size_t>(last) + 1));
  };
  const Aggregate aggregate = numbered("aggregate_function", Aggregate::sum, Aggregate::max);
  const PostTransform transform =
      numbered("post_transform", PostTransform::none, PostTransform::probit);
  const Formula x = feature_rows(node);
  const Formula scores =
      read_indexed_forest(node).scores(node, widened(x), node.integer("n_targets"), aggregate);
  node.set_output(transformed(scores, transform).cast(x.element()));
}

/// Reads the older form, which names a node by its tree and its number there. The attributes of the
/// votes start with `prefix`.
Forest read_named_forest(NodeImport& node, const std::string& prefix) {
  node.ignore("nodes_hitrates");
  node.ignore("nodes_hitrates_as_tensor");
  const std::vector<std::string> mode_names = node.texts("nodes_modes");
  const Table nodes = {node, std::ssize(mode_names)};
  const auto trees = nodes.integers("nodes_treeids");
  const auto numbers = nodes.integers("nodes_nodeids");

  Forest forest;
  std::map<std::pair<int64_t, int64_t>, Forest::Link> links;
  std::set<int64_t> rooted;
  for (int64_t i = 0, branches = 0; i < nodes.rows; ++i) {
    const Forest::Link link = mode_names[i] == "LEAF" ? ~std::ssize(forest.leaves) : branches++;
    if (link < 0) forest.leaves.emplace_back();
    if (!links.try_emplace({trees[i], numbers[i]}, link).second) {
      node.invalid("tree {} has two nodes {}", trees[i], numbers[i]);
    }
    if (rooted.insert(trees[i]).second) forest.roots.push_back(link);
  }
  const auto link_to = [&](int64_t tree, int64_t number) {
    const auto found = links.find({tree, number});
    if (found == links.end()) node.invalid("tree {} has no node {}", tree, number);
    return found->second;
  };

  const auto features = nodes.integers("nodes_featureids");
  const auto if_true = nodes.integers("nodes_truenodeids");
  const auto if_false = nodes.integers("nodes_falsenodeids");
  const auto thresholds = nodes.reals("nodes_values");
  const auto missing = missing_outcomes(nodes);
  for (int64_t i = 0; i < nodes.rows; ++i) {
    if (mode_names[i] == "LEAF") continue;
    const auto* const mode = std::ranges::find(modes, mode_names[i], &Mode::name);
    if (mode == modes.end() || mode->test == TreeNode::member) {
      node.invalid("`nodes_modes` cannot hold {:?}", mode_names[i]);
    }
    forest.branches.push_back({features[i], static_cast<int32_t>(mode->test | missing[i]),
                               thresholds[i], link_to(trees[i], if_true[i]),
                               link_to(trees[i], if_false[i])});
  }

  const std::vector<int64_t> targets = node.integers(prefix + "_ids");
  const Table votes = {node, std::ssize(targets)};
  const auto voting_trees = votes.integers(prefix + "_treeids");
  const auto voting_nodes = votes.integers(prefix + "_nodeids");
  const auto weights = votes.reals(prefix + "_weights");
  for (int64_t i = 0; i < votes.rows; ++i) {
    // Some exporters also give weights to branches, where no walk ends.
    const Forest::Link link = link_to(voting_trees[i], voting_nodes[i]);
    if (link < 0) forest.leaves[~link].push_back({targets[i], weights[i]});
  }
  return forest;
}

std::vector<double> base_values(NodeImport& node) {
  if (!node.has("base_values") && !node.has("base_values_as_tensor")) return {};
  return numbers_in(node, {"base_values_as_tensor", "base_values"}).reals();
}

Formula rebased(const NodeImport& node, const Formula& scores, const std::vector<double>& base) {
  if (base.empty()) return scores;
  expect_count(node, "base values", std::ssize(base), scores.type().size(1).value());
  return scores + scores.reals(base);
}

void import_tree_regressor(NodeImport& node) {
  using enum Aggregate;
  const auto aggregate = node.choice<Aggregate>(
      "aggregate_function", {{"SUM", sum}, {"AVERAGE", average}, {"MIN", min}, {"MAX", max}});
  const Formula totals =
      read_named_forest(node, "target")
          .scores(node, widened(feature_rows(node)), node.integer("n_targets"), aggregate);
  const Formula scores = rebased(node, totals, base_values(node));
  node.set_output(transformed(scores, post_transform_of(node)).cast(ElementType::f32));
}

bool all_votes(const Forest& forest, FunctionRef<bool(const Forest::Vote&)> holds) {
  return std::ranges::all_of(forest.leaves,
                             [&](const auto& votes) { return std::ranges::all_of(votes, holds); });
}

/// Exporters score only one of two classes: they mean the second, but give it the number 0. Such a
/// score is a probability if no weight is negative and no transform is to make it one.
void import_tree_classifier(NodeImport& node) {
  const std::vector<int64_t> labels = class_labels(node, "classlabels_int64s");
  const PostTransform transform = post_transform_of(node);
  const Forest forest = read_named_forest(node, "class");
  std::vector<double> base = base_values(node);
  const bool one_score =
      labels.size() == 2 && all_votes(forest, [](const auto& vote) { return vote.target == 0; });
  if (labels.size() == 2 && !base.empty()) base.resize(one_score ? 1 : 2);

  const Formula totals = forest.scores(node, widened(feature_rows(node)),
                                       one_score ? 1 : std::ssize(labels), Aggregate::sum);
  Formula scores = rebased(node, totals, base);
  if (one_score) {
    const bool is_probability =
        (transform == PostTransform::none || transform == PostTransform::probit) &&
        all_votes(forest, [](const auto& vote) { return vote.weight >= 0; });
    node.set_output(0, binary_label(scores, is_probability ? 0.5 : 0, labels));
    scores = both_classes(scores, is_probability);
  } else {
    node.set_output(0, best_label(scores, labels));
  }
  node.set_output(1, transformed(scores, transform).cast(ElementType::f32));
}

}  // namespace

std::vector<Importer> ml_trees_importers() {
  return {
      {domain::ml, "TreeEnsemble", 5, import_tree_ensemble},
      {domain::ml, "TreeEnsembleClassifier", 1, import_tree_classifier},
      {domain::ml, "TreeEnsembleRegressor", 1, import_tree_regressor},
  };
}

}  // namespace pith
