// NonMaxSuppression, brought to the core that other formats have: one list of corners, and no ties.
#include <algorithm>
#include <cmath>

#include "optimizer/decompose/decompositions.h"
#include "optimizer/decompose/loops.h"

namespace pith {
namespace {

using enum ElementType;

enum Operand : uint8_t { boxes, scores, limit, iou_threshold, score_threshold };

/// Whether the elements are finite and strictly fall, or for a `sign` of -1 rise.
bool falls(const Value& value, double sign = 1) {
  if (const Constant* constant = value.constant()) {
    const std::vector<double> numbers = constant->reals();
    const auto stalls = [&](double a, double b) { return !(a * sign > b * sign); };
    return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); }) &&
           std::ranges::adjacent_find(numbers, stalls) == numbers.end();
  }
  const Node* node = value.producer();
  if (node == nullptr) return false;
  switch (node->op()) {
    case Op::iota: return sign < 0;
    case Op::neg: return falls(node->input(0), -sign);
    case Op::cast: return value.element() == f32 && falls(node->input(0), sign);
    case Op::reshape:
    case Op::unsqueeze: return falls(node->input(0), sign);
    default: return false;
  }
}

/// A side of negative length becomes one of none, which overlaps nothing either.
Formula corners_around_centres(const Formula& centred) {
  const Formula centres = centred.slice(1, 0, 2);
  const Formula halves = maximum(centred.slice(1, 2), 0) / 2;
  return concat({centres - halves, centres + halves}, 1);
}

/// Returns a row for each box that one list of scores keeps. `place` is its batch and class.
Formula suppress(const Match& match, const Formula& place) {
  const auto is_given = [&](Operand operand) {
    return match.has(operand) && match[operand].type().count() != 0;
  };
  const auto setting = [&](Operand operand, ElementType element) {
    return place.with(is_given(operand) ? match[operand].reshape({}).value()
                                        : match.builder.scalar(element, 0));
  };
  const Formula batch = place.at(0, 0);
  Formula list = place.with(match[scores].merge_axes(0, 2))
                     .gather(batch * length(match[scores], 1) + place.at(0, 1));
  Formula candidates = list.size(0);
  if (is_given(score_threshold)) {
    const Formula passes = list > setting(score_threshold, f32);
    candidates = words(passes).sum(0, true).cast(i64);
    // A NaN does not pass, and would upset the sort.
    list = where(passes, list, -INFINITY);
  }
  const Formula order = place.with(*place.builder().emit_all(Op::top_k, {list, candidates})[1]);
  const Formula sorted = place.with(match[boxes]).gather(batch).gather(order);
  const Formula corners =
      match.attributes.flag("centred") ? corners_around_centres(sorted) : sorted;
  const Formula ranks = -order.positions(0).cast(f32);
  const Formula kept =
      emit(Op::non_max_suppression, {corners.unsqueeze({0}), ranks.unsqueeze({0, 1}),
                                     setting(limit, i64), setting(iou_threshold, f32)});
  return concat({kept.slice(1, 0, 2) + place, order.gather(maximum(kept.slice(1, 2), 0))}, 1);
}

}  // namespace

bool is_sorted_suppression(const Node& suppression) {
  const auto is_scalar = [&](Operand operand) {
    const Value* value = suppression.optional_input(operand);
    return value != nullptr && value->type.has_rank(0);
  };
  const Value& list = suppression.input(scores);
  return !suppression.attributes().flag("centred") && is_scalar(limit) &&
         is_scalar(iou_threshold) && suppression.optional_input(score_threshold) == nullptr &&
         list.type.size(0) == 1 && list.type.size(1) == 1 && falls(list);
}

Results expand_suppression(const Match& match) {
  const Formula none = match[scores].constant(Constant::of<int64_t>({0, 3}, {}));
  const Type& lists = match.node.input(scores).type;
  if (lists.is_surely_empty()) return {none};
  if (is_sorted_suppression(match.node)) return {};
  if (lists.size(0) == 1 && lists.size(1) == 1) return {suppress(match, none.integers({0, 0}))};
  const Formula classes = words(match[scores].size(1));
  const auto step = [&](const Formula& turn, const Formula::List& found) -> Formula::List {
    const Formula place = concat({words(turn) / classes, words(turn).apply(Op::mod, {classes})}, 0);
    return {concat({found[0], suppress(match, maximum(place, 0).cast(i64))}, 0)};
  };
  return repeat(match[scores].count(0, 2), {none}, step);
}

}  // namespace pith
