// The operator tree_leaves. Its tables are described in schema/tree_node.h.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/kernels/work.h"
#include "schema/tree_node.h"

namespace pith::runtime {
namespace {

void tree_leaves_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::i64);
  rule.require_element(0, {ElementType::f32, ElementType::f64});
  rule.require_element(1, {ElementType::i32});
  rule.require_element(2, {ElementType::i32});
  rule.require_element(3, {rule.element(0)});
  rule.require_same_elements(3);
  const Sizes nodes = rule.shape(2, 2);
  rule.same(nodes[1], TreeNode::fields, "the numbers of fields in a node");
  rule.same(nodes[0], rule.shape(3, 1)[0], "the numbers of nodes and of thresholds");
  rule.set_shape(0, {rule.shape(0, 2)[0], rule.shape(1, 1)[0]});
}

template <class T>
struct Forest {
  static constexpr int64_t lost = -1;

  bool passes(int32_t index, T feature) const {
    const int32_t test = nodes[index].test;
    if (std::isnan(feature)) return (test & TreeNode::missing) != 0;
    if ((test & TreeNode::member) == 0) {
      const T threshold = thresholds[index];
      return (test >> (int{feature >= threshold} + int{feature > threshold}) & 1) != 0;
    }
    size_t at = static_cast<uint32_t>(test) >> TreeNode::set_shift;
    while (at < members.size() && members[at] != feature && !std::isnan(members[at])) ++at;
    return at < members.size() && members[at] == feature;
  }

  int64_t leaf(int32_t link, std::span<const T> row) const {
    for (int32_t previous = -1; link >= 0;) {
      if (link <= previous || link >= std::ssize(nodes)) return lost;
      const TreeNode& node = nodes[link];
      if (static_cast<size_t>(node.feature) >= row.size()) return lost;
      previous = link;
      link = passes(link, row[node.feature]) ? node.if_true : node.if_false;
    }
    return ~link;
  }

  std::span<const TreeNode> nodes;
  const T* thresholds;
  std::span<const T> members = {};
};

template <class T>
Status find_leaves(const KernelCall& call) {
  Forest<T> forest = {
      {call.input(2).as<const TreeNode>(), static_cast<size_t>(call.input(3).count())},
      call.input(3).as<const T>()};
  if (const Tensor* members = call.optional_input(4)) {
    forest.members = {members->as<const T>(), static_cast<size_t>(members->count())};
  }
  const Tensor& x = call.input(0);
  const auto features = static_cast<size_t>(x.shape[1]);
  const int64_t trees = call.input(1).count();
  std::atomic<bool> lost = false;
  // This goes tree by tree, so that a tree's nodes stay in the cache for a block of rows.
  constexpr int64_t block = 64;
  const int64_t grain = std::max(block, streaming_grain(16 * trees));
  call.context.parallel_for(x.shape[0], grain, [&](int64_t begin, int64_t end, size_t) {
    for (; begin < end; begin += block) {
      for (int64_t tree = 0; tree < trees; ++tree) {
        const int32_t root = call.input(1).as<const int32_t>()[tree];
        for (int64_t row = begin; row < std::min(end, begin + block); ++row) {
          const int64_t leaf = forest.leaf(root, {x.as<const T>() + row * features, features});
          if (leaf == forest.lost) lost = true;
          call.output().as<int64_t>()[row * trees + tree] = leaf;
        }
      }
    }
  });
  if (!lost) return {};
  return Status::error(StatusCode::invalid_input,
                       "a tree asks for more than the %zu features of a row, or has a bad link",
                       features);
}

Status run_tree_leaves(const KernelCall& call) {
  return call.input(0).element == ElementType::f32 ? find_leaves<float>(call)
                                                   : find_leaves<double>(call);
}

}  // namespace

const Kernel kernels::tree_leaves{tree_leaves_shape, run_tree_leaves};

}  // namespace pith::runtime
