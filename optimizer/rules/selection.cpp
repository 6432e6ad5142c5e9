// Taking part of a result, or the place of its largest entry, before work that this makes needless.
#include <algorithm>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

/// A slice along one axis, or a gather of one entry.
struct Pick {
  static std::optional<Pick> of(const Node& node) {
    const Value& x = node.input(0);
    if (!x.type.ranked() || !node.output().type.ranked()) return std::nullopt;
    const auto rank = std::ssize(*x.type.shape);
    if (node.op() == Op::gather) {
      const Type& indices = node.input(1).type;
      if (!indices.ranked() || indices.rank() > 1 || indices.count() != 1) return std::nullopt;
      return Pick{node, rank - axis_of(node)};
    }
    const auto axes = constant_axes(node.optional_input(3), rank);
    if (!axes || axes->size() != 1) return std::nullopt;
    return Pick{node, rank - axes->front()};
  }

  /// Whether an operand that is aligned at its last axis has the picked one, and not only once.
  bool runs_through(const Value& operand) const {
    return std::cmp_less_equal(depth, operand.type.rank()) && operand.type.size(-depth) != 1;
  }

  bool drops_axis() const { return node.output().type.rank() < node.input(0).type.rank(); }

  Value& from(Value& x, Builder& builder) const {
    Values operands = node.inputs();
    operands[0] = &x;
    const int64_t axis = x.type.from_front(-depth);
    if (node.op() == Op::gather) return builder.emit(Op::gather, operands, {{"axis", axis}});
    operands[3] = &builder.integers({axis});
    return builder.emit(Op::slice, operands);
  }

  const Node& node;
  /// The axis, counted from the end: 1 is the last.
  int64_t depth;
};

/// Returns the operand from which each entry along the picked axis is worked out alone, if all the
/// other operands are the same for every entry.
std::optional<size_t> picked_operand(const Node& node, const Pick& pick) {
  const auto is_ranked = [](const Value* value) {
    return value == nullptr || value->type.ranked();
  };
  if (!std::ranges::all_of(node.inputs(), is_ranked)) return std::nullopt;
  const auto is_ahead_of = [&](int64_t axis) {
    return node.output().type.from_front(-pick.depth) < node.output().type.from_front(axis);
  };
  switch (node.op()) {
    case Op::dense:
      return is_ahead_of(-1) && !node.optional_input(3) ? std::optional<size_t>(0) : std::nullopt;
    case Op::softmax:
    case Op::log_softmax:
    case Op::layer_norm:
    case Op::rms_norm:
      return is_ahead_of(node.attributes().integer("axis")) ? std::optional<size_t>(0)
                                                            : std::nullopt;
    default: break;
  }
  if (!node.has(trait::elementwise) || node.has(trait::checks_integers)) return std::nullopt;
  const auto varies = [&](const Value* operand) { return pick.runs_through(*operand); };
  if (std::ranges::count_if(node.inputs(), varies) != 1) return std::nullopt;
  return std::ranges::find_if(node.inputs(), varies) - node.inputs().begin();
}

/// Whether moving the pick up, again and again, would spare a matrix product some rows.
bool reaches_product(const Value& value, const Pick& pick) {
  constexpr int most_steps = 8;
  const Value* reached = &value;
  for (int step = 0; step < most_steps; ++step) {
    const Node* node = reached->producer();
    if (node == nullptr || reached->uses().size() != 1) return false;
    const std::optional<size_t> operand = picked_operand(*node, pick);
    if (!operand || node->op() == Op::dense) return operand.has_value();
    reached = &node->input(*operand);
  }
  return false;
}

// last_row(dense(x)) -> dense(last_row(x)), also through norms and elementwise work
bool pick_early(Node& node, Rewriter& rewriter) {
  const std::optional<Pick> pick = Pick::of(node);
  if (!pick || !pick->runs_through(node.input(0)) || !reaches_product(node.input(0), *pick)) {
    return false;
  }
  const Node& work = *node.input(0).producer();
  if (work.parent() != node.parent()) return false;
  const size_t picked = *picked_operand(work, *pick);
  Values operands = work.inputs();
  for (Value*& operand : operands) {
    if (&operand == &operands[picked]) {
      operand = &pick->from(*operand, rewriter);
    } else if (work.has(trait::elementwise) && pick->drops_axis() &&
               std::cmp_less_equal(pick->depth, operand->type.rank())) {
      operand = &rewriter.squeeze(*operand, {-pick->depth});
    }
  }
  Attributes attributes = work.attributes();
  if (const int64_t axis = attributes.integer("axis"); axis > 0 && pick->drops_axis()) {
    attributes.set({"axis", axis - 1});
  }
  rewriter.replace(node, rewriter.emit(work.op(), operands, attributes));
  return true;
}

// arg_max(softmax(x)) -> arg_max(x). A row whose softmax is all NaN has no largest entry to keep.
bool arg_max_of_scores(Node& search, Rewriter& rewriter) {
  const Value& chances = search.input(0);
  const Node* softmax = chances.producer();
  if (softmax == nullptr || (softmax->op() != Op::softmax && softmax->op() != Op::log_softmax) ||
      !chances.type.ranked() || !has_one_reader(chances) ||
      chances.type.from_front(softmax->attributes().integer("axis")) != axis_of(search)) {
    return false;
  }
  rewriter.replace(search, rewriter.emit(Op::arg_max, {softmax->input(0)}, search.attributes()));
  return true;
}

}  // namespace

std::vector<Rule> selection_rules() {
  return {
      rule("pick-early", "last_row(dense(x)) -> dense(last_row(x)), for any slice or one index",
           {Op::slice, Op::gather}, pick_early, Phase::fuse, Tier::rounding),
      rule("arg-max-of-scores", "arg_max(softmax(x)) -> arg_max(x)", {Op::arg_max},
           arg_max_of_scores, Phase::fuse, Tier::rounding),
  };
}

}  // namespace pith
