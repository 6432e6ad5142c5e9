// Gathering, scattering, reducing and searching. LiteRT's indices do not count from the end, and it
// scatters only by reducing the segments of a vector.
#include "converter/litert/guards/guards.h"
#include "converter/litert/rules/families.h"
#include "optimizer/ir/bounds.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Returns indices into an axis of `x`, counted from its front.
Formula wrapped(const Formula& indices, const Formula& x, int64_t axis) {
  if (is_natural(indices)) return indices;
  if (indices.type().rank() > 4)
    return wrapped(indices.flattened(), x, axis).reshape({indices.shape()});
  const Formula size = length(x, axis, indices.element());
  if (indices.value().constant() == nullptr) return where(indices < 0, indices + size, indices);
  // A test of constants would fold, and leave nothing to show that the result is natural.
  const Formula counted = indices + (indices < 0).cast(indices.element()) * size;
  return where(counted < 0, size, counted);
}

/// Returns the same in i32. Once several axes are merged, an index beyond its own axis would name
/// another element, so a gather checks it here.
Formula checked(const Formula& indices, const Formula& x, int64_t axis) {
  const std::optional<int64_t> size = x.type().size(axis).constant();
  if (size && Bounds::of(indices).within({0, *size - 1})) return words(indices);
  return words(x.positions(axis)).gather(wrapped(indices, x, axis));
}

// gather(x, i) -> gather(x, select(i < 0, i + size, i)), or a slice for one fixed index
Results fit_gather(const Match& match) {
  const int64_t axis = axis_of(match.node);
  const Constant* fixed = match.node.input(1).constant();
  if (fixed != nullptr && fixed->shape().empty() && match.x().element == f32 &&
      match.x().size(axis).is_constant() && match.rank() <= 4 && constant_target(match.y())) {
    const int64_t index = fixed->integer(0);
    return {
        match[0]
            .with(match.builder.slice(match[0], axis, index, index == -1 ? INT64_MAX : index + 1))
            .squeeze({axis})};
  }
  if (is_natural(match[1])) return {};
  const Formula indices = wrapped(match[1], match[0], axis);
  if (!is_natural(indices)) return {};
  return {match.again({match[0], indices})};
}

/// Returns the row-major offsets into `x` of what `gather_elements` or `scatter_elements` names.
Formula element_offsets(const Match& match) {
  const int64_t indexed = axis_of(match.node);
  std::optional<Formula> offsets;
  for (int64_t axis = 0; axis < match.rank(); ++axis) {
    const Formula entries = axis == indexed
                                ? checked(match[1], match[0], axis)
                                : words(along(match[1].positions(axis), axis, match.rank()));
    offsets = offsets ? *offsets * length(match[0], axis, i32) + entries : entries;
  }
  return *offsets;
}

/// Returns the rows that `gather_nd` or `scatter_nd` names, with the first `depth` axes as one.
Formula row_offsets(const Match& match, int64_t batch_axes, int64_t depth) {
  const int64_t rank = std::ssize(*match[1].type().shape) - 1;
  std::optional<Formula> offsets;
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Formula entries = axis < batch_axes
                                ? words(along(match[1].positions(axis), axis, rank))
                                : checked(match[1].at(-1, axis - batch_axes), match[0], axis);
    offsets = offsets ? *offsets * length(match[0], axis, i32) + entries : entries;
  }
  return *offsets;
}

/// Returns how many axes of `x` the batch and the indices span together, or 0 if that is unknown.
int64_t indexed_depth(const Match& match) {
  const int64_t own = match[1].type().size(-1).constant().value_or(0);
  return own > 0 ? match.attributes.integer("batch_axes") + own : 0;
}

// gather_elements(x, i), or gather_nd -> gather(flat(x), offsets)
Results flatten_gather(const Match& match) {
  if (match.node.op() == Op::gather_elements)
    return {match[0].flattened().gather(element_offsets(match))};
  const int64_t depth = indexed_depth(match);
  if (depth == 0) return {};
  return {match[0].merge_axes(0, depth).gather(
      row_offsets(match, match.attributes.integer("batch_axes"), depth))};
}

/// Returns `count` entries, each the combination of the `values` that name it. LiteRT wants at
/// least one value, so a neutral one goes first, and an entry for it.
Formula reduce_segments(Combine combine, const Formula& values, const Formula& names,
                        const Formula& count) {
  const double neutral = neutral_element(combine, values.element());
  const Formula all_names = concat({names.reals({0}), names}, 0);
  const Formula entries = values.scalar(neutral)
                              .apply(Op::expand, {words(maximum(count, 1))})
                              .apply(Op::scatter_elements,
                                     {is_natural(all_names) ? all_names : maximum(all_names, 0),
                                      concat({values.reals({neutral}), values}, 0)},
                                     {{"combine", combine}});
  return is_splat(count > 0, 1) ? entries : entries.slice(0, 0, count);
}

/// Scatters `updates` [m, ...] into the rows of `x` [n, ...].
Formula scatter_rows(Combine combine, const Formula& x, const Formula& rows,
                     const Formula& updates) {
  if (combine == Combine::replace) {
    // The updates follow the rows of x, so the last of all that name a row is the one to keep.
    const Formula numbers = words(rows.positions(0)) + words(x.size(0));
    const Formula last = reduce_segments(Combine::max, numbers, rows, x.size(0));
    return concat({x, updates}, 0).gather(maximum(last, words(x.positions(0))));
  }
  const Formula width = x.count(1);
  const Formula offsets = (rows.unsqueeze({1}) * words(width) + words(width.iota())).flattened();
  const auto reduced = [&](const Formula& values) {
    return reduce_segments(combine, values, offsets, x.count());
  };
  // An extreme of floats starts from a finite one, which doubling makes infinite.
  const bool starts_finite =
      x.element() == f32 && (combine == Combine::min || combine == Combine::max);
  const Formula combined =
      starts_finite
          ? scaled_without_bounds(reduced(scaled_without_bounds(updates.flattened(), 0.5)), 2)
          : reduced(updates.flattened());
  constexpr std::array ops = {Op::identity, Op::add, Op::mul, Op::min, Op::max};
  return x.apply(ops[static_cast<size_t>(combine)], {combined.reshape({x.shape()})});
}

// scatter_nd(x, i, u), or scatter_elements -> a reduction of segments, combined with x
Results scatter_by_segments(const Match& match) {
  const auto combine = match.attributes.choice<Combine>("combine");
  const Formula x = match[0];
  if (combine != Combine::replace && x.element() != f32 && x.element() != i32 && x.element() != i64)
    return {};
  if (match.node.op() == Op::scatter_elements) {
    if (is_segment_reduction(match.node)) return {};
    return {scatter_rows(combine, x.flattened(), element_offsets(match).flattened(),
                         match[2].flattened())
                .reshape({x.shape()})};
  }
  const int64_t depth = indexed_depth(match);
  if (depth == 0) return {};
  const Formula rows = row_offsets(match, 0, depth).flattened();
  const Formula updates = match[2].reshape({rows.size(0), x.shape(depth)});
  return {scatter_rows(combine, x.merge_axes(0, depth), rows, updates).reshape({x.shape()})};
}

// reduce(x, axes) -> reduce(x, cast<i32>(axes)); and a mean of integers -> their sum over their
// count
Results fit_reduction(const Match& match) {
  const bool reduces = match.node.has(trait::reduction);
  if (reduces && (match.rank() == 0 || (match.has(1) && match[1].type().count() == 0)))
    return {match[0]};
  if (match.node.op() == Op::reduce_mean && is_integer(match.x().element)) {
    const Formula sum =
        match[0].with(match.builder.emit(Op::reduce_sum, match.node.inputs(), match.attributes));
    return {sum / (match[0].count() / maximum(sum.count(), 1)).reshape({}).cast(sum.element())};
  }
  if (has_constant_operands(match.node, 1) || match[1].element() == i32) return {};
  return {match.again({match[0], words(match[1])})};
}

// accumulate(x) {combine=mul} -> products of x and x shifted by 1, 2, 4, ...
Results multiply_by_doubling(const Match& match) {
  const auto axes = constant_axes(&match.node.input(1), match.rank());
  if (match.attributes.choice<Combine>("combine") != Combine::mul || !axes) return {};
  const int64_t axis = axes->front();
  const std::optional<int64_t> size = match.x().size(axis).constant();
  if (!size) return {};
  const auto shifted = [&](const Formula& x, int64_t distance) {
    const auto ahead = static_cast<double>(match.attributes.flag("reverse") ? -distance : distance);
    return ahead > 0 ? x.slice(axis, 0, -ahead).pad(axis, ahead, 0, 1)
                     : x.slice(axis, -ahead).pad(axis, 0, -ahead, 1);
  };
  Formula y = match.attributes.flag("exclusive") ? shifted(match[0], 1) : match[0];
  for (int64_t distance = 1; distance < *size; distance *= 2) y = y * shifted(y, distance);
  return {y};
}

// arg_max(x) {keep_axes, last} -> unsqueeze(size - 1 - arg_max(reversed(x)))
Results fit_extreme_index(const Match& match) {
  const int64_t axis = axis_of(match.node);
  if (match.attributes.flag("keep_axes"))
    return {match.on(match[0], {{"keep_axes", false}}).unsqueeze({axis})};
  if (!match.attributes.flag("last")) return {};
  return {length(match[0], axis) - 1 - match.on(reversed(match[0], axis), {{"last", false}})};
}

// top_k(x, k) {axis, smallest} -> the largest along the last axis, of x or of its negation
Results fit_top_k(const Match& match) {
  const int64_t axis = axis_of(match.node);
  const int64_t last = match.rank() - 1;
  const bool smallest = match.attributes.flag("smallest");
  if (axis == last && !smallest &&
      (match[1].element() == i32 || has_constant_operands(match.node, 1)))
    return {};
  const auto ordered = [&](const Formula& x) {
    return !smallest ? x : is_real(x.element()) ? -x : -1 - x;
  };
  const Values found = match.builder.emit_all(
      Op::top_k, {swap_axes(ordered(match[0]), axis, last), words(match[1])}, {{"axis", -1}});
  return {ordered(swap_axes(match[0].with(*found[0]), axis, last)),
          swap_axes(match[0].with(*found[1]), axis, last)};
}

// non_zero(x) -> non_zero(cast<bool>(x))
Results fit_non_zero(const Match& match) {
  if (match.x().element == boolean) return {};
  return {match.on(match[0].cast(boolean))};
}

}  // namespace

std::vector<Rule> indexing_rules() {
  Roots reductions = Roots::with(trait::reduction);
  reductions.ops.push_back(Op::accumulate);
  return {
      rule("fit-gather", "gather(x, i) -> gather(x, select(i < 0, i + size, i))", {Op::gather},
           fit_gather),
      rule("flatten-gather", "gather_elements or gather_nd -> gather(flat(x), offsets)",
           {Op::gather_elements, Op::gather_nd}, flatten_gather),
      rule("scatter-by-segments", "a scatter -> a reduction of segments, combined with x",
           {Op::scatter_elements, Op::scatter_nd}, scatter_by_segments),
      rule("fit-reduction", "reduce(x, axes) -> reduce(x, cast<i32>(axes))", reductions,
           fit_reduction),
      rule("multiply-by-doubling",
           "a running product -> products of x and x shifted by 1, 2, 4, ...", {Op::accumulate},
           multiply_by_doubling),
      rule("fit-extreme-index", "arg_max(x) {keep_axes, last} -> a plain arg_max",
           {Op::arg_min, Op::arg_max}, fit_extreme_index),
      rule("fit-top-k", "top_k(x) {axis, smallest} -> the largest along the last axis", {Op::top_k},
           fit_top_k),
      rule("fit-non-zero", "non_zero(x) -> non_zero(cast<bool>(x))", {Op::non_zero}, fit_non_zero),
  };
}

}  // namespace pith::litert
