// Runs of casts, slices and concatenations, merged or dropped.
#include <algorithm>
#include <map>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

/// Returns how many bits of a number the type holds exactly, or 0 for the floats of 8 bits and
/// fewer, whose casts saturate or lack some special values.
int precision_of(ElementType type) {
  switch (type) {
    case ElementType::boolean: return 1;
    case ElementType::bf16: return 8;
    case ElementType::f16: return 11;
    case ElementType::f32: return 24;
    case ElementType::f64: return 53;
    default: return is_integer(type) ? info(type).bits - (is_signed(type) ? 1 : 0) : 0;
  }
}

/// Whether every value of one type is a value of the other.
bool holds_all(ElementType wide, ElementType narrow) {
  if (precision_of(narrow) == 0 || precision_of(wide) < precision_of(narrow)) return false;
  if (is_real(narrow)) return is_real(wide) && info(wide).bits > info(narrow).bits;
  return !is_signed(narrow) || is_signed(wide) || is_real(wide);
}

// cast(x) to its own type -> x;  cast(widen(x)) -> cast(x)
bool merge_casts(Node& cast, Rewriter& rewriter) {
  Value& middle = cast.input(0);
  const ElementType to = cast.output().element();
  if (precision_of(to) == 0) return false;
  if (middle.element() == to) {
    rewriter.replace(cast, middle);
    return true;
  }
  const Node* inner = middle.producer(Op::cast);
  if (inner == nullptr || !holds_all(middle.element(), inner->input(0).element())) return false;
  Value& x = inner->input(0);
  // An integer that does not fit wraps, where a float saturates.
  const bool changes_kind = is_real(x.element()) != is_real(middle.element());
  if (changes_kind && is_integer(to) && !holds_all(to, x.element())) return false;
  rewriter.replace(cast, rewriter.cast(x, to));
  return true;
}

/// What a slice takes along one axis.
struct Range {
  /// Returns this range of what `inner` takes, where that is one range whatever the axis's size.
  std::optional<Range> within(const Range& inner) const {
    if (inner.step != 1 || step < 0 || inner.start < 0 || start < 0) return std::nullopt;
    Range range{inner.start + start, inner.end, step};
    if (end >= beyond) return range;
    if (end >= 0 && inner.end >= 0) {
      range.end = std::min(inner.end, inner.start + end);
    } else if (end < 0 && (inner.end < 0 || inner.end >= beyond)) {
      range.end = std::min<int64_t>(inner.end, 0) + end;
    } else {
      return std::nullopt;
    }
    return range;
  }

  /// This is past the end of every axis, and small enough to add.
  static constexpr int64_t beyond = 2 * limits::tensor_bytes;

  int64_t start;
  int64_t end;
  int64_t step;
};

using Ranges = std::map<int64_t, Range>;

/// Returns the ranges, if all are constants. Forward ones on a fixed axis count from its front.
std::optional<Ranges> ranges_of(const Node& slice) {
  const Type& type = slice.input(0).type;
  const auto starts = constant_integers(&slice.input(1));
  const auto ends = constant_integers(&slice.input(2));
  if (!type.ranked() || !starts || !ends) return std::nullopt;
  const size_t count = starts->size();
  const auto axes = slice.optional_input(3) != nullptr ? constant_axes(&slice.input(3), type.rank())
                                                       : identity_permutation(count);
  const auto steps = slice.optional_input(4) != nullptr ? constant_integers(&slice.input(4))
                                                        : std::vector<int64_t>(count, 1);
  if (!axes || !steps || axes->size() != count || ends->size() != count || steps->size() != count ||
      count > type.rank()) {
    return std::nullopt;
  }
  Ranges ranges;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<int64_t> size = type.size((*axes)[i]).constant();
    const auto place = [&](int64_t index) {
      index = std::clamp(index, -Range::beyond, Range::beyond);
      if (!size || (*steps)[i] < 0) return index;
      return std::clamp<int64_t>(index < 0 ? index + *size : index, 0, *size);
    };
    ranges[(*axes)[i]] = {place((*starts)[i]), place((*ends)[i]), (*steps)[i]};
  }
  return ranges;
}

Value& emit_slice(Builder& builder, Value& x, const Ranges& ranges) {
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> axes;
  std::vector<int64_t> steps;
  for (const auto& [axis, range] : ranges) {
    starts.push_back(range.start);
    ends.push_back(range.end >= Range::beyond ? INT64_MAX : range.end);
    axes.push_back(axis);
    steps.push_back(range.step);
  }
  const bool strides = std::ranges::count(steps, 1) != std::ssize(steps);
  return builder.emit(Op::slice,
                      {x, builder.integers(starts), builder.integers(ends), builder.integers(axes),
                       strides ? &builder.integers(steps) : nullptr});
}

// A slice, expand or tile that keeps the shape and the order -> its operand
bool drop_copy(Node& copy, Rewriter& rewriter) {
  const Value* steps = copy.optional_input(4);
  if (steps != nullptr && !is_splat(*steps, 1)) return false;
  if (!same_shape(copy.input(0).type, copy.output().type)) return false;
  rewriter.replace(copy, copy.input(0));
  return true;
}

// slice(slice(x)) -> slice(x)
bool merge_slices(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.input(0).producer(Op::slice);
  auto ranges = inner != nullptr ? ranges_of(*inner) : std::nullopt;
  const auto later = ranges ? ranges_of(outer) : std::nullopt;
  if (!later) return false;
  for (const auto& [axis, range] : *later) {
    const auto merged = ranges->contains(axis) ? range.within(ranges->at(axis)) : range;
    if (!merged) return false;
    (*ranges)[axis] = *merged;
  }
  rewriter.replace(outer, emit_slice(rewriter, inner->input(0), *ranges));
  return true;
}

/// Returns the axis, counted from the front. The result's rank must be known.
int64_t concat_axis(const Node& concat) {
  return concat.output().type.from_front(concat.attributes().integer("axis"));
}

// concat(a, concat(b, c), nothing) -> concat(a, b, c);  concat(x) -> x
bool merge_concats(Node& concat, Rewriter& rewriter) {
  if (!concat.output().type.ranked()) return false;
  const int64_t axis = concat_axis(concat);
  // A long chain is left in pieces of this many parts, which keeps the time linear.
  constexpr size_t most_parts = 64;
  Values parts;
  for (Value* part : concat.inputs()) {
    const Node* inner = part->producer(Op::concat);
    if (inner != nullptr && part->uses().size() == 1 && part->type.ranked() &&
        concat_axis(*inner) == axis && inner->inputs().size() < most_parts) {
      parts.insert(parts.end(), inner->inputs().begin(), inner->inputs().end());
    } else if (!part->type.ranked() || part->type.size(axis) != 0) {
      parts.push_back(part);
    }
  }
  if (parts.empty()) parts.push_back(&concat.input(0));
  if (parts.size() > 1 && std::ranges::equal(parts, concat.inputs())) return false;
  rewriter.replace(concat, rewriter.concat(parts, axis));
  return true;
}

// slice(concat(a, b)) -> a, or a slice of it, where the range lies within that part
bool slice_concat(Node& slice, Rewriter& rewriter) {
  const Node* concat = slice.input(0).producer(Op::concat);
  auto ranges = concat != nullptr ? ranges_of(slice) : std::nullopt;
  if (!ranges || !ranges->contains(concat_axis(*concat))) return false;
  Range& range = ranges->at(concat_axis(*concat));
  if (range.step < 0 || range.start < 0 || range.end <= range.start) return false;
  for (Value* part : concat->inputs()) {
    const auto size =
        part->type.ranked() ? part->type.size(concat_axis(*concat)).constant() : std::nullopt;
    if (!size || range.start < 0) return false;
    if (range.end <= *size) {
      rewriter.replace(slice, emit_slice(rewriter, *part, *ranges));
      return true;
    }
    range.start -= *size;
    range.end -= *size;
  }
  return false;
}

}  // namespace

std::vector<Rule> movement_rules() {
  return {
      rule("merge-casts", "cast(widen(x)) -> cast(x), or x itself", {Op::cast}, merge_casts),
      rule("drop-copy", "a slice, expand or tile that changes nothing -> its operand",
           {Op::slice, Op::expand, Op::tile}, drop_copy),
      rule("merge-slices", "slice(slice(x)) -> slice(x)", {Op::slice}, merge_slices),
      rule("merge-concats", "concat(a, concat(b, c), nothing) -> concat(a, b, c)", {Op::concat},
           merge_concats),
      rule("slice-concat", "slice(concat(a, b)) -> slice(a), where the range lies within a",
           {Op::slice}, slice_concat),
  };
}

}  // namespace pith
