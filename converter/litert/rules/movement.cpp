// Shapes, views and copies. Where their sizes are computed at run time, LiteRT takes them as i32
// vectors with an entry for every axis.
#include <algorithm>

#include "converter/litert/model/size_width.h"
#include "converter/litert/rules/families.h"
#include "optimizer/rules/axes.h"
#include "schema/size_program.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Reads a size from an input of the model where one has it, so that all its readers share a node.
Formula dimension(const Formula& x, int64_t axis) {
  const Size size = x.type().size(axis);
  if (size.is_constant()) return word_list(x, {size.value()});
  const auto [value, own] = find_axis(x.builder().module().body().arguments(), size)
                                .value_or(SizeSource{&x.value(), static_cast<size_t>(axis)});
  return x.with(x.builder().slice(words(x.with(*value).shape()), 0, own, own + 1));
}

// shape(x) {start, end} -> concat of single sizes
Results split_shape(const Match& match) {
  const int64_t count = match.y().size(0).value();
  if (count == match.rank()) return {};
  const int64_t start = match.attributes.integer("start");
  const int64_t first = std::max<int64_t>(start < 0 ? start + match.rank() : start, 0);
  Formula::List sizes;
  for (const int64_t axis : consecutive(first, count)) sizes.push_back(dimension(match[0], axis));
  return {concat(sizes, 0).cast(i64)};
}

Formula size_step(SizeStep step, std::span<const Formula> operands) {
  const Formula& a = operands[0];
  const Formula& b = operands[1];
  switch (step) {
    case SizeStep::select: return where(a > 0, b, operands[2]);
    case SizeStep::add: return a + b;
    case SizeStep::mul: return a * b;
    case SizeStep::floor_div: return (a - a.apply(Op::mod, {b})) / b;
    case SizeStep::min: return minimum(a, b);
    case SizeStep::max: return maximum(a, b);
    case SizeStep::equal: return equals(a, b).cast(a.element());
    case SizeStep::less: return (a < b).cast(a.element());
    default: return where(equals(a, 1), b, a);
  }
}

// sizes(x) {program} -> the program's steps, on i32 unless they outgrow it
Results expand_sizes(const Match& match) {
  const ElementType element = size_element(match.node);
  const auto constant = [&](int64_t number) {
    if (element == i64) return match[0].integers({number});
    return word_list(match[0], {std::clamp<int64_t>(number, -INT32_MAX, INT32_MAX)});
  };
  const auto size_at = [&](size_t operand, size_t axis) {
    return dimension(match[operand], axis).cast(element);
  };
  Formula::List stack;
  run_size_program(match.attributes.integers("program"), stack, constant, size_at, size_step);
  const Formula sizes = concat(stack, 0);
  return {(match.attributes.flag("scalar") ? sizes.reshape({}) : sizes).cast(i64)};
}

// iota(n) -> iota(max(n, 0)), of a scalar
Results fit_iota(const Match& match) {
  if (match.x() == Type::tensor(i64, {}) && is_natural(match[0])) return {};
  return {maximum(match[0].reshape({}).cast(i64), 0).iota()};
}

/// Returns a matrix [rank, count] of i32, in whose columns a 1 marks each of the `axes`.
Formula marks(const Formula& axes, int64_t rank) {
  const Formula all = axes.integers(consecutive(0, rank)).unsqueeze({1});
  return words(equals(all, axes.flattened().cast(i64).apply(Op::mod, {static_cast<double>(rank)})));
}

/// Returns a vector over all axes, with `values` for those that the operand names, else `rest`.
Formula for_all_axes(const Match& match, size_t axes, const Formula& values, double rest) {
  const int64_t count = values.type().count().value();
  if (!match.has(axes) && count == match.rank()) return values;
  const Formula named =
      marks(match.has(axes) ? match[axes] : values.integers(consecutive(0, count)), match.rank());
  const Formula spread = (named * values).sum(1);
  return rest == 0 ? spread : spread + (1 - named.sum(1)) * rest;
}

/// Returns the result's shape, from the sizes that the types show, if those are within reach.
std::optional<Formula> known_shape(const Match& match) {
  Value* sizes = match.builder.sizes(*match.y().shape, Values{match[0]});
  return sizes != nullptr ? std::optional(match[0].with(*sizes)) : std::nullopt;
}

Formula reshaped_by_words(const Formula& x, const Formula& shape) {
  return x.with(x.builder().emit(Op::reshape, {x, words(shape)}, {{"allow_zero", true}}));
}

// reshape(x, shape) -> reshape(x, an i32 shape in which no 0 stands for a size of x)
Results fit_reshape(const Match& match) {
  const bool is_literal = match.attributes.flag("allow_zero");
  if (constant_target(match.y()) || (is_literal && match[1].element() == i32)) return {};
  if (is_literal && match.node.input(1).constant() == nullptr)
    return {reshaped_by_words(match[0], match[1])};
  if (const auto target = constant_integers(&match.node.input(1))) {
    Formula::List sizes;
    for (const int64_t size : *target) {
      sizes.push_back(size == 0 ? dimension(match[0], std::ssize(sizes))
                                : word_list(match[0], {size}));
    }
    return {reshaped_by_words(match[0], concat(sizes, 0))};
  }
  const auto missing = static_cast<double>(std::ssize(*match.y().shape) - match.rank());
  const Formula own = words(match[0].shape()).pad(0, 0, missing);
  return {reshaped_by_words(match[0], where(equals(words(match[1]), 0), own, words(match[1])))};
}

// unsqueeze(x, axes) -> an unsqueeze for each axis, or a reshape where the axes are computed
Results fit_squeeze(const Match& match) {
  if (constant_target(match.y()) || !match.has(1)) return {};
  const int64_t rank = std::max<int64_t>(match.rank(), std::ssize(*match.y().shape));
  const bool adds = match.node.op() == Op::unsqueeze;
  if (std::optional<std::vector<int64_t>> axes = constant_axes(&match.node.input(1), rank)) {
    if (!adds || axes->size() == 1) return {};
    std::ranges::sort(*axes);
    Formula y = match[0];
    for (const int64_t axis : *axes) y = y.unsqueeze({axis});
    return {y};
  }
  // An axis that both shapes have gets its number in the shorter, from 1 on. Any other gets 0.
  const Formula shared = 1 - marks(match[1], rank).sum(1);
  const Formula number = shared.apply(Op::accumulate, {0}, {{"combine", Combine::add}}) * shared;
  const Formula own = words(match[0].shape());
  if (adds) return {reshaped_by_words(match[0], own.pad(0, 1, 0, 1).gather(number))};
  const Formula wanted =
      word_list(own, consecutive(1, std::ssize(*match.y().shape))).unsqueeze({1});
  return {reshaped_by_words(match[0], (words(equals(wanted, number)) * own).sum(1))};
}

// slice(x, starts, ends, axes) -> slice(x, starts, ends, _, steps), for all axes and in i32
Results fit_slice(const Match& match) {
  const auto is_fit = [&](size_t operand) {
    return match.has(operand) && match[operand].type() == Type::tensor(i32, Shape{match.rank()});
  };
  if (has_constant_operands(match.node, 1) ||
      (is_fit(1) && is_fit(2) && !match.has(3) && is_fit(4)) || !match[1].type().fixed_shape()) {
    return {};
  }
  const auto list = [&](size_t operand, double rest) {
    const Node* widening = match.node.input(operand).producer(Op::cast);
    const bool fits = widening != nullptr && widening->input(0).element() == i32;
    return for_all_axes(match, 3, words(fits ? match[operand] : clamped(match[operand], -far, far)),
                        rest);
  };
  const Formula steps =
      match.has(4) ? list(4, 1) : word_list(match[0], std::vector<int64_t>(match.rank(), 1));
  // Going backwards from before the start, ONNX takes the first entry and LiteRT none.
  const Formula starts =
      is_natural(steps) ? list(1, 0) : maximum(list(1, 0), -words(match[0].shape()));
  return {match.again({match[0], starts, list(2, far), nullptr, steps})};
}

/// Returns the entries that a pad other than a constant one repeats.
Formula repeated_entries(PadMode mode, const Formula& size, const Formula& before,
                         const Formula& after) {
  const Formula places = words((size + before + after).cast(i64).iota()) - before;
  if (mode == PadMode::edge) return maximum(minimum(places, size - 1), 0);
  if (mode == PadMode::wrap) return places.apply(Op::mod, {maximum(size, 1)});
  const Formula period = maximum(size * 2 - 2, 1);
  const Formula phase = places.apply(Op::mod, {period});
  return maximum(minimum(phase, period - phase), 0);
}

// pad(x, pads) -> a slice for what it crops, and then a pad by rows of two or gathers
Results fit_pad(const Match& match) {
  const auto mode = match.attributes.choice<PadMode>("mode");
  const std::optional<PadAmounts> fixed = PadAmounts::of(match.node);
  const bool is_fit = fixed ? !fixed->crops() : padding_rows(match.node) != nullptr;
  if ((mode == PadMode::constant && is_fit) || can_mirror(match.node) ||
      !match[1].type().fixed_shape()) {
    return {};
  }
  const Formula pads = words(match[1]).reshape({2, -1});
  const Formula before = for_all_axes(match, 3, pads.at(0, 0), 0);
  const Formula after = for_all_axes(match, 3, pads.at(0, 1), 0);
  Formula y = match[0];
  if (!is_fit) {
    const Formula ends = where(after < 0, after.cast(i64), 0x1p62);
    y = y.apply(Op::slice, {maximum(-before, 0).cast(i64), ends});
  }
  const Formula rows = maximum(concat({before.unsqueeze({1}), after.unsqueeze({1})}, 1), 0);
  if (mode == PadMode::constant) {
    if (is_splat(rows, 0)) return {y};
    return {match.again({y, transposed_matrix(rows).flattened(), match.node.optional_input(2)})};
  }
  for (int64_t axis = 0; axis < match.rank(); ++axis) {
    const Formula row = rows.at(0, axis);
    if (is_splat(row, 0)) continue;
    y = y.gather(repeated_entries(mode, length(y, axis, i32), row.at(0, 0), row.at(0, 1)), axis);
  }
  return {y};
}

// expand(x, shape) -> expand(x, the result's whole shape in i32)
Results fit_expand(const Match& match) {
  if (match.y().fixed_shape() || match[1].element() == i32) return {};
  std::optional<Formula> shape = known_shape(match);
  if (!shape) {
    const auto whole = [&](const Formula& sizes) {
      const auto missing =
          static_cast<double>(std::ssize(*match.y().shape) - sizes.type().count().value());
      return missing > 0 ? words(sizes).pad(0, missing, 0, 1) : words(sizes);
    };
    const Formula wanted = whole(match[1]);
    shape = where(equals(wanted, 1), whole(match[0].shape()), wanted);
  }
  return {match.again({match[0], words(*shape)})};
}

// resize(x, sizes) -> resize(x, concat(batch, height and width, channels)), in i32
Results fit_resize(const Match& match) {
  if (!resize_options(match.node) || image_sizes(match.node) != nullptr ||
      (match.y().size(1).is_constant() && match.y().size(2).is_constant())) {
    return {};
  }
  const Formula sizes = words(match[1]);
  return {match.again(
      {match[0], concat({sizes.slice(0, 0, 1), sizes.slice(0, 1, 3), sizes.slice(0, 3)}, 0)})};
}

// random(shape) -> random(cast<i32>(shape))
Results fit_random(const Match& match) {
  if (match.y().fixed_shape() || match.x().element == i32) return {};
  return {match.on(words(match[0]))};
}

// append(rows, row) -> concat(rows, unsqueeze(row))
Results expand_append(const Match& match) {
  const Formula row = match[1].unsqueeze({0});
  const bool agrees =
      std::ranges::equal(std::span(*match.x().shape).subspan(1), *match[1].type().shape);
  return {
      concat({agrees ? match[0] : match[0].reshape({match[0].size(0), match[1].shape()}), row}, 0)};
}

// extend_cache(cache, rows, ...) -> gather_nd(concat(cache, rows, zeros))
Results expand_extend_cache(const Match& match) {
  if (match.attributes.integer("axis") != 2) return {};
  const Formula cache = match[0];
  const Formula rows = match[1];
  const auto for_each_entry = [&](size_t operand) {
    return match[operand].flattened().unsqueeze({1});
  };
  const Formula position = match[4].positions(0);
  const Formula beyond_past = position - for_each_entry(2);
  const Formula source =
      where(beyond_past < 0, position,
            cache.size(2) + where(beyond_past < for_each_entry(3), beyond_past, rows.size(2)));
  const Formula indices = source.unsqueeze({1, 3}).expand({rows.shape(0, 2), position.size(0), 1});
  return {
      concat({cache, rows.pad(2, 0, 1)}, 2).apply(Op::gather_nd, {indices}, {{"batch_axes", 2}})};
}

}  // namespace

std::vector<Rule> movement_rules() {
  return {
      rule("split-shape", "shape(x) {start, end} -> concat of single sizes", {Op::shape},
           split_shape),
      rule("expand-sizes", "sizes(x) {program} -> the program's steps, on i32", {Op::sizes},
           expand_sizes),
      rule("fit-iota", "iota(n) -> iota(max(n, 0)), of a scalar", {Op::iota}, fit_iota),
      rule("fit-reshape", "reshape(x, [0, 0, 4]) -> reshape(x, its sizes in i32)", {Op::reshape},
           fit_reshape),
      rule("fit-squeeze", "unsqueeze(x, axes) -> one for each axis, or a reshape",
           {Op::squeeze, Op::unsqueeze}, fit_squeeze),
      rule("fit-slice", "a slice with computed bounds -> one over all axes, in i32", {Op::slice},
           fit_slice),
      rule("fit-pad", "pad(x) -> a slice for what it crops, then a plain pad or gathers", {Op::pad},
           fit_pad),
      rule("fit-expand", "expand(x, shape) -> expand(x, the whole shape in i32)", {Op::expand},
           fit_expand),
      rule("fit-resize", "resize(x, sizes) -> one whose height and width are a vector of i32",
           {Op::resize}, fit_resize),
      rule("fit-random", "random(shape) -> random(cast<i32>(shape))", {Op::random}, fit_random),
      rule("expand-append", "append(rows, row) -> concat(rows, unsqueeze(row))", {Op::append},
           expand_append),
      rule("expand-extend-cache", "extend_cache(cache, rows) -> gather_nd(concat(cache, rows, 0))",
           {Op::extend_cache}, expand_extend_cache),
  };
}

}  // namespace pith::litert
