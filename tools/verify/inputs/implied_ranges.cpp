#include "tools/verify/inputs/implied_ranges.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "optimizer/ir/folding.h"
#include "optimizer/ir/queries.h"
#include "schema/tree_node.h"

namespace pith::verify {
namespace {

constexpr int most_steps = 64;
/// Beyond this a constant is a mask's, and float32 would keep nothing of a value beside it.
constexpr double largest_shift = 1e6;

class Follower {
 public:
  explicit Follower(ImpliedRanges& ranges, int64_t count) : ranges_(ranges), count_(count) {}

  /// `elements` has the value's shape, and says which of the input's each element is, or -1.
  void follow(const Value& value, const Constant& elements, int steps = 0) {
    const auto reads_elements = [](const Use& use) { return !use.user->has(trait::shape_only); };
    const bool has_one_reader = std::ranges::count_if(value.uses(), reads_elements) == 1;
    for (const auto [node, operand] : value.uses()) {
      std::optional<Constant> next;
      if (node->op() == Op::tree_leaves) {
        note_thresholds(*node, elements);
      } else if (node->has(trait::moves) && !node->has(trait::container)) {
        next = moved(*node, operand, elements);
      } else if ((node->op() == Op::cast && is_real(node->output().element())) ||
                 (has_one_reader && scale(*node, operand, elements))) {
        next = elements;
      }
      if (next && steps < most_steps) follow(node->output(), *next, steps + 1);
    }
  }

 private:
  static std::optional<Constant> moved(const Node& node, size_t operand, const Constant& elements) {
    const bool joins = node.op() == Op::concat;
    if ((operand != 0 && !joins) || !is_ranked(node)) return std::nullopt;
    std::deque<Constant> fillers;
    std::vector<const Constant*> operands;
    for (const Value* other : node.inputs()) {
      if (operands.size() == operand) {
        operands.push_back(&elements);
      } else if (joins) {
        const std::optional<int64_t> length = other->type.size(axis_of(node)).constant();
        if (!length) return std::nullopt;
        Shape shape = elements.shape();
        shape[axis_of(node)] = *length;
        operands.push_back(&fillers.emplace_back(Constant::of<int64_t>({}, {-1}).broadcast(shape)));
      } else if (other == nullptr || (other->constant() != nullptr && !is_real(other->element()))) {
        operands.push_back(other != nullptr ? other->constant() : nullptr);
      } else {
        return std::nullopt;
      }
    }
    const auto results = evaluate(node.op(), node.attributes(), operands);
    const bool are_elements = results && results->front().element() == ElementType::i64;
    return are_elements ? std::optional(results->front()) : std::nullopt;
  }

  /// Returns whether the node only scales or shifts the elements.
  bool scale(const Node& node, size_t operand, const Constant& elements) {
    const Op op = node.op();
    if (op != Op::add && op != Op::sub && op != Op::mul && (op != Op::div || operand != 0))
      return false;
    const Value& other = node.input(1 - operand);
    if (other.constant() == nullptr || !is_real(other.element()) ||
        !is_shape_neutral(other, node.input(operand))) {
      return false;
    }
    const std::vector<double> numbers = other.constant()->broadcast(elements.shape()).reals();
    const std::vector<int64_t> places = elements.integers();
    ranges_.scalings.resize(count_);
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0) continue;
      const double number = numbers[i];
      const double sign = op == Op::sub && operand == 1 ? -1 : 1;
      const double factor = op == Op::mul ? number : op == Op::div ? 1 / number : sign;
      const double term = op == Op::add ? number : op == Op::sub ? -sign * number : 0;
      ImpliedRanges::Scaling& scaling = ranges_.scalings[places[i]];
      const ImpliedRanges::Scaling both = {factor * scaling.scale, factor * scaling.shift + term};
      if (std::isnormal(both.scale) && std::abs(both.shift) < largest_shift) scaling = both;
    }
    return true;
  }

  void note_thresholds(const Node& trees, const Constant& elements) {
    const Constant* nodes = trees.input(2).constant();
    const Constant* thresholds = trees.input(3).constant();
    if (nodes == nullptr || thresholds == nullptr || elements.shape().size() != 2) return;
    const int64_t columns = elements.shape().back();
    const size_t first = ranges_.thresholds.size();
    ranges_.thresholds.resize(first + columns);
    const std::vector<double> values = thresholds->reals();
    for (size_t i = 0; i < values.size(); ++i) {
      const TreeNode& node = static_cast<const TreeNode*>(nodes->data())[i];
      const bool compares = (node.test & TreeNode::member) == 0 && std::isfinite(values[i]);
      if (compares && node.feature >= 0 && node.feature < columns) {
        ranges_.thresholds[first + node.feature].push_back(values[i]);
      }
    }
    const std::vector<int64_t> places = elements.integers();
    for (size_t i = 0; i < places.size(); ++i) {
      const size_t list = first + i % columns;
      if (places[i] >= 0 && !ranges_.thresholds[list].empty()) ranges_.features[places[i]] = list;
    }
  }

  ImpliedRanges& ranges_;
  int64_t count_;
};

}  // namespace

ImpliedRanges::ImpliedRanges(const Value& input, const Shape& shape) {
  const int64_t count = element_count(shape);
  if (!input.type.is_tensor() || count == 0) return;
  Follower(*this, count).follow(input, Constant::of(shape, consecutive(0, count)));
}

}  // namespace pith::verify
