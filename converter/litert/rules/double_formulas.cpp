#include "converter/litert/rules/double_formulas.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "converter/litert/rules/carriers.h"
#include "converter/litert/rules/soft_doubles.h"
#include "optimizer/decompose/loops.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// These add up to log(2). The first has few enough bits that its multiples are exact.
constexpr double coarse_log_two = 0x1.62e42feep-1;
constexpr double fine_log_two = 0x1.a39ef35793c76p-33;

/// Adds the two halves of the columns of a matrix, until one column is left.
Formula sum_of_columns(const Formula& matrix) {
  const auto halve = [](Builder& body, Value& /*iteration*/, const Values& state) {
    const Formula terms(body, *state[0]);
    const Formula half = (terms.size(1) + 1) / 2;
    const Formula even = terms.pad(1, 0, 1);
    const Formula sums = even.slice(1, 0, half) + even.slice(1, half, half * 2);
    return Builder::Iteration{&(half.reshape({}) > 1).value(), {sums}};
  };
  // The column of zeros is the sum of no terms.
  const Formula terms = matrix.pad(1, 0, 1);
  Value& is_needed = length(terms, 1) > 1;
  return matrix.with(*matrix.builder().emit_loop(nullptr, is_needed, {terms}, halve)[0]);
}

// These two give the sums in order, but in any shape.

Formula sum_along(const Formula& x, const std::vector<int64_t>& axes) {
  std::vector<int64_t> order = consecutive(0, std::ssize(*x.type().shape));
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const int64_t kept = std::ssize(order) - std::ssize(axes);
  const Formula moved = x.transpose(order);
  return sum_of_columns(moved.reshape({moved.count(0, kept), moved.count(kept)}));
}

/// Takes each axis in turn from the end, and sums it or moves it to the front.
Formula sum_along(const Formula& x, const Formula& axes) {
  const int64_t rank = std::ssize(*x.type().shape);
  const Formula named = axes.flattened().cast(i64).apply(Op::mod, {static_cast<double>(rank)});
  Formula y = x;
  Formula done = x.integers({1});
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Formula is_summed =
        equals(named, static_cast<double>(axis)).reduce(Op::reduce_max, {0}, true);
    const Formula kept = where(is_summed, 1, x.size(axis));
    const Formula rows = done * x.count(0, axis);
    const Formula sums =
        sum_of_columns(y.reshape({rows * kept, where(is_summed, x.size(axis), 1)}));
    y = transposed_matrix(sums.reshape({rows, kept}));
    done = done * kept;
  }
  return y;
}

/// The coefficients run from the highest power down.
Formula polynomial(const Formula& x, const std::vector<double>& coefficients) {
  const auto step = [&](const Formula& turn, const Formula::List& sum) -> Formula::List {
    return {sum[0] * x + sum[0].reals(coefficients).gather(turn + 1)};
  };
  const Formula first = x.scalar(coefficients[0]).expand({x.shape()});
  return repeat(x.integers({std::ssize(coefficients) - 1}), {first}, step)[0];
}

/// Takes out the nearest power of two, which leaves Taylor's series an argument below 0.35.
Formula exponential(const Formula& any) {
  const Formula x = clamped(any, -750, 750);
  const Formula octaves = (x.cast(f32) * std::numbers::log2e).apply(Op::round);
  const Formula k = octaves.cast(f64);
  std::vector<double> series = {1};
  for (int n = 1; n <= 13; ++n) series.insert(series.begin(), series[0] / n);
  const Formula near_one = polynomial(x - k * coarse_log_two - k * fine_log_two, series);
  return SoftDouble(near_one).scaled(octaves.cast(i64));
}

/// Near 1, log(m) is twice the inverse hyperbolic tangent of (m - 1) / (m + 1).
Formula logarithm(const Formula& x) {
  const auto [m, octaves] = SoftDouble(x).split();
  const Formula k = octaves.cast(f64);
  const Formula ratio = (m - 1) / (m + 1);
  std::vector<double> series;
  for (int n = 21; n > 0; n -= 2) series.push_back(2.0 / n);
  const Formula rest = ratio * polynomial(ratio * ratio, series) + k * fine_log_two;
  const Formula finite = k * coarse_log_two + rest;
  return where(x > 0, where(x < INFINITY, finite, x),
               where(equals(x, 0), x.scalar(-INFINITY), NAN));
}

Formula floored_remainder(const Formula& a, const Formula& b) {
  const Formula rest = a.apply(Op::rem, {b});
  const Formula is_across = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
  const Formula magnitude = where(is_across, rest + b, rest).apply(Op::abs);
  return where(b < 0, -magnitude, magnitude);
}

/// Whether all readers round the value to float32 or less, perhaps after moving it.
bool is_narrowed(const Value& value) {
  return std::ranges::all_of(value.uses(), [](const Use& use) {
    if (only_moves(*use.user)) return is_narrowed(use.user->output());
    const ElementType to = use.user->op() == Op::cast ? use.user->output().element() : f64;
    return is_real(to) && to != f64;
  });
}

}  // namespace

bool keeps_doubles(const Match& match) {
  return data_element(match.node) == f64 && !match.builder.allows(Tier::fast);
}

Results sum_doubles(const Match& match) {
  if (!keeps_doubles(match)) return {};
  std::optional<std::vector<int64_t>> axes = consecutive(0, match.rank());
  if (match.has(1)) axes = constant_axes(&match.node.input(1), match.rank());
  const Formula sums = axes ? sum_along(match[0], *axes) : sum_along(match[0], match[1]);
  // Where the axes are computed, so is the shape.
  const Formula y = sums.reshape({match.on(match[0].cast(f32)).shape()});
  if (match.node.op() == Op::reduce_sum) return {y};
  return {y / (match[0].count() / maximum(y.count(), 1)).reshape({}).cast(f64)};
}

Results multiply_doubles(const Match& match) {
  if (!keeps_doubles(match) || match.rank() < 2 || match[1].type().rank() < 2) return {};
  const auto upright = [&](size_t operand, std::string_view flag) {
    const int64_t rank = std::ssize(*match[operand].type().shape);
    return match.attributes.flag(flag) ? swap_axes(match[operand], rank - 2, rank - 1)
                                       : match[operand];
  };
  const Formula a = upright(0, "transpose_a");
  const Formula b = upright(1, "transpose_b");
  const auto step = [&](const Formula& turn, const Formula::List& sum) -> Formula::List {
    const Formula index = turn.reshape({1});
    const Formula column = turn.with(a).gather(index, -1);
    return {sum[0] + column * turn.with(b).gather(index, -2)};
  };
  return repeat(a.size(-1), {a.scalar(0).expand({match.sizes(*match.y().shape)})}, step);
}

Results expand_on_doubles(const Match& match) {
  if (!keeps_doubles(match)) return {};
  const Formula x = match[0];
  if (match.node.op() == Op::exp) return {exponential(x)};
  if (match.node.op() == Op::log) return {logarithm(x)};
  if (match.node.op() == Op::mod) return {floored_remainder(x, match[1])};
  switch (match.attributes.choice<Activation>("activation")) {
    case Activation::relu: return {maximum(x, 0)};
    case Activation::clamp:
      return {clamped(x, match.attributes.real("alpha"), match.attributes.real("beta"))};
    case Activation::sigmoid: {
      const Formula small = (-x.apply(Op::abs)).apply(Op::exp);
      return {where(x < 0, small, 1) / (small + 1)};
    }
    default: return {};
  }
}

Results reduce_angles(const Match& match) {
  if (!keeps_doubles(match) || !is_narrowed(match.node.output())) return {};
  // The float64 that is nearest to a full turn falls short of it by this share.
  constexpr double shortfall = 3.8981718325193755e-17;
  const Formula rest = match[0].apply(Op::rem, {2 * std::numbers::pi}).cast(f32);
  return {match.on(rest - clamped(match[0].cast(f32), -0x1p70, 0x1p70) * shortfall).cast(f64)};
}

Results draw_doubles(const Match& match) {
  if (match.y().element != f64) return {};
  const Attributes of_floats = {{"to", f32}};
  if (match.builder.allows(Tier::fast)) return {match.on(match[0], of_floats).cast(f64)};
  if (match.attributes.choice<Distribution>("distribution") != Distribution::uniform) return {};
  const Formula draws = match.on(concat({match[0].reals({3}), match[0]}, 0), of_floats);
  const auto digit = [&](int64_t place, double radix) {
    return (draws.at(0, place) * radix).cast(i64);
  };
  const Formula high = digit(0, 0x1p17) * 0x1p18 + digit(1, 0x1p18);
  return {(high * 0x1p18 + digit(2, 0x1p18)).cast(f64) * 0x1p-53};
}

}  // namespace pith::litert
