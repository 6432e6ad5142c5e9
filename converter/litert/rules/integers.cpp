// Integer arithmetic that LiteRT lacks, or has only for i32. Narrower types are widened first, and
// a u64 is computed as the i64 with its bits.
#include <algorithm>

#include "converter/litert/rules/bits.h"
#include "converter/litert/rules/carriers.h"
#include "converter/litert/rules/families.h"
#include "converter/litert/rules/quotients.h"
#include "optimizer/decompose/loops.h"

namespace pith::litert {
namespace {

using enum ElementType;

constexpr double top_bit = -0x1p63;

// div(a, b) on i64 -> the same on i32 where both fit, and else a quotient from the remainder
Results divide_integers(const Match& match) {
  if (match.x().element != i64) return {};
  return {truncated_quotient(match[0], match[1])};
}

/// Returns the node that computes a value, which may have been flattened on the way.
const Node* source_of(const Value& value, Op op) {
  const Node* node = value.producer();
  const bool is_view = node != nullptr && (node->op() == Op::reshape || node->op() == Op::expand);
  return is_view ? source_of(node->input(0), op) : value.producer(op);
}

bool may_be_minus_one(const Value& divisor) {
  if (const auto numbers = constant_integers(&divisor)) return std::ranges::count(*numbers, -1) > 0;
  const Node* select = source_of(divisor, Op::select);
  const Node* test = select != nullptr ? source_of(select->input(0), Op::equal) : nullptr;
  const bool is_replaced =
      test != nullptr && is_splat(test->input(1), -1) && is_splat(select->input(1), 1);
  return !is_replaced && Bounds::of(divisor).contains(-1);
}

// rem(a, b) -> mod(a, b), less b where the signs differ;  mod(a, b) -> one in which 1 stands for a
// divisor of -1, since the processor traps on that remainder of the least integer
Results fit_remainder(const Match& match) {
  const Formula a = match[0];
  const Formula b = match[1];
  if (a.element() != i32 && a.element() != i64) return {};
  if (match.node.op() == Op::rem) return {truncated_remainder(a, b)};
  if (!may_be_minus_one(b) || Bounds::of(a).low > Bounds::of(a.element()).low) return {};
  // Of sizes, the builder may know better than the bounds do.
  const Formula is_minus_one = equals(b, -1);
  if (is_splat(is_minus_one, 0)) return {};
  return {match.again({a, where(is_minus_one, 1, b)})};
}

// arg_max(x) on i64 -> the same on i32, of x where that fits, and else of x = max(x)
Results search_integers(const Match& match) {
  const Formula x = match[0];
  if (x.element() != i64) return {};
  if (Bounds::of(x).fits(i32)) return {match.on(words(x))};
  const Op extreme = match.node.op() == Op::arg_max ? Op::reduce_max : Op::reduce_min;
  const Formula is_extreme = equals(x, x.reduce(extreme, {axis_of(match.node)}, true));
  return {words(is_extreme).apply(Op::arg_max, {}, match.attributes)};
}

Formula any(const Formula& truths) { return truths.flattened().reduce(Op::reduce_max, {0}); }

/// Squares the base once for each bit of the exponent, until no element has bits left. Both
/// must be i64, and the exponent natural.
Formula power_by_squaring(const Formula& base, const Formula& exponent) {
  const Formula zeros = base * 0 + exponent * 0;
  Value& is_needed = any(exponent > 0);
  const auto step = [&](Builder& body, Value& /*iteration*/, const Values& state) {
    const Formula product(body, *state[0]);
    const Formula square(body, *state[1]);
    const Formula bits(body, *state[2]);
    const Formula bit(body, *state[3]);
    const Formula next_bit = bit * 2;
    // The last of these wraps to the least i64, which serves as well.
    const Formula is_clear = equals(bits.apply(Op::mod, {next_bit}), 0);
    const Formula rest = where(is_clear, bits, bits - bit);
    return Builder::Iteration{
        &any(rest > 0).value(),
        {where(is_clear, product, product * square), square * square, rest, next_bit}};
  };
  return base.with(*base.builder().emit_loop(nullptr, is_needed,
                                             {zeros + 1, base, exponent, base.scalar(1)}, step)[0]);
}

Formula as_i64(const Formula& x) {
  return x.element() == u64 ? reinterpreted(x, i64) : x.cast(i64);
}

Formula whole_power(const Formula& x, const Formula& n) {
  const Formula base = as_i64(x);
  const Formula exponent = as_i64(n);
  if (Bounds::of(exponent).low >= 0) return power_by_squaring(base, exponent);
  const Formula is_negative = exponent < 0;
  if (n.element() == u64) {
    // Modulo 2^64, the power 2^63 is 1 for an odd base and 0 for an even one.
    const Formula power = power_by_squaring(base, where(is_negative, exponent - top_bit, exponent));
    return where(is_negative, power * base.apply(Op::mod, {2}), power);
  }
  // A negative power truncates to 0, unless the base is 1 or -1.
  const Formula is_unit = equals(base, 1) | equals(base, is_signed(x.element()) ? -1 : 1);
  const Formula power =
      power_by_squaring(base, where(is_negative, exponent.apply(Op::mod, {2}), exponent));
  return where(is_negative & is_unit.apply(Op::not_), 0, power);
}

/// Returns x^n in float64, for an x over 1 and a positive n, given `whole` as x^floor(n).
///
/// The power is an integer only if x is a square, a fourth power or so on, and an i64 is at most a
/// 32nd power. So five bits of the fraction are taken by square roots, which are then exact.
Formula fractional_power(const Formula& x, const Formula& n, const Formula& whole) {
  const Formula steps = (n - n.apply(Op::floor)) * 32;
  const Formula whole_steps = steps.apply(Op::floor);
  const auto take_root = [](const Formula& /*turn*/, const Formula::List& state) -> Formula::List {
    const Formula& product = state[0];
    const Formula root = state[1].apply(Op::sqrt);
    const Formula& bits = state[2];
    return {where(bits < 16, product, product * root), root, (bits * 2).apply(Op::mod, {32})};
  };
  const Formula rest = ((steps - whole_steps) / 32).cast(f64);
  const Formula roots = repeat(x.integers({5}), {whole, x, words(whole_steps)}, take_root)[0];
  const Formula power = roots * (rest * x.apply(Op::log)).apply(Op::exp);
  // A float64 is so near to a third, say, that rounding must not take a cube root below its
  // integer.
  return n.element() == f64 ? where(rest > 0, power * (1 + 0x1p-48), roots) : power;
}

/// Corrects `power`, which is x^trunc(n), where n is not whole. A negative x has no such power.
Formula with_fractions(const Formula& power, const Formula& is_whole, const Formula& x,
                       const Formula& n) {
  const Formula base = x.cast(f64).apply(Op::abs);
  const Formula root = fractional_power(base, widened(n), power.cast(f64));
  return where(is_whole, power, where(base <= 1, base, where(n < 0, 0, root)).cast(x.element()));
}

// pow(x, n) on integers -> a loop that squares x, for each bit of n, and roots for its fraction
Results raise_integers(const Match& match) {
  const Formula x = match[0];
  const Formula n = match[1];
  if (!is_integer(x.element())) return {};
  if (is_integer(n.element())) return {whole_power(x, n).cast(x.element())};
  const Formula whole = n.cast(i64);
  const Formula is_whole = equals(whole.cast(n.element()), n);
  const Formula power = whole_power(x, whole).cast(x.element());
  if (is_splat(is_whole, 1)) return {power};
  if (match.builder.allows(Tier::fast)) {
    return {where(is_whole, power, x.cast(f64).apply(Op::pow, {n.cast(f64)}).cast(x.element()))};
  }
  if (is_whole.value().constant() != nullptr) return {with_fractions(power, is_whole, x, n)};
  // Float64 is slow, so whole exponents go without it.
  Value& plain = power;
  Value& has_fractions = any(is_whole.apply(Op::not_));
  Builder slow = match.builder.nested();
  slow.yield(
      {with_fractions({slow, plain}, is_whole.within(slow), x.within(slow), n.within(slow))});
  Builder quick = match.builder.nested();
  quick.yield({plain});
  return {x.with(*match.builder.emit_if(has_fractions, slow.region(), quick.region())[0])};
}

/// Returns `count` entries of i32, each the combination of the `values` that name it, and of
/// `start`.
Formula by_name(Combine combine, double start, const Formula& count, const Formula& names,
                const Formula& values) {
  return values.scalar(start).expand({count}).apply(Op::scatter_elements, {names, values},
                                                    {{"combine", combine}});
}

/// Returns the values from the largest down, and the places that they had.
std::pair<Formula, Formula> sorted(const Formula& values) {
  const Values found =
      values.builder().emit_all(Op::top_k, {values, values.size(0)}, {{"axis", -1}});
  return {values.with(*found[0]), values.with(*found[1])};
}

/// Sorted by name, the terms of each entry lie side by side, between two running totals.
Formula sums_by_name(const Formula& count, const Formula& names, const Formula& values) {
  const auto [sorted_names, order] = sorted(names);
  const Formula totals =
      values.gather(order)
          .apply(Op::accumulate, {values.integers({0})}, {{"combine", Combine::add}})
          .pad(0, 1, 0);
  const Formula places = words(names.positions(0));
  const Formula ends = by_name(Combine::max, 0, count, sorted_names, places + 1);
  const Formula starts = by_name(Combine::min, INT32_MAX, count, sorted_names, places);
  return totals.gather(ends) - totals.gather(minimum(starts, ends));
}

/// Each round takes in the last factor of each entry that is still left.
Formula products_by_name(const Formula& ones, const Formula& names, const Formula& values) {
  const Formula factors = values.pad(0, 1, 0, 1);
  const Formula count = ones.size(0);
  const auto round = [&](Builder& body, Value& /*iteration*/, const Values& state) {
    const Formula left(body, *state[1]);
    const Formula taken = by_name(Combine::max, 0, count.within(body), names.within(body), left);
    const Formula rest = where(equals(taken.gather(names), left), 0, left);
    return Builder::Iteration{&any(rest > 0).value(),
                              {left.with(*state[0]) * factors.within(body).gather(taken), rest}};
  };
  const Formula places = words(names.positions(0)) + 1;
  Value& is_needed = any(places > 0);
  return ones.with(*ones.builder().emit_loop(nullptr, is_needed, {ones, places}, round)[0]);
}

// a reduction of segments on i64 -> reductions of the values' places, on i32
Results reduce_wide_segments(const Match& match) {
  if (match.x().element != i64 || !is_segment_reduction(match.node)) return {};
  const auto combine = match.attributes.choice<Combine>("combine");
  const Formula count = match[0].size(0);
  const Formula names = match[1];
  const Formula values = match[2];
  if (combine == Combine::mul) return {products_by_name(match[0], names, values)};
  if (combine == Combine::add) {
    const auto terms = static_cast<double>(names.type().count().constant().value_or(INT32_MAX));
    if (Bounds::of(values).magnitude() * terms > INT32_MAX) {
      return {sums_by_name(count, names, values)};
    }
    return {by_name(combine, 0, count, names, words(values)).cast(i64)};
  }
  const auto ordered = [&](const Formula& x) { return combine == Combine::min ? x : -1 - x; };
  const auto [candidates, order] = sorted(ordered(values));
  const Formula last =
      by_name(Combine::max, 0, count, names.gather(order), words(names.positions(0)) + 1);
  return {ordered(concat({values.reals({0x1p63}), candidates}, 0).gather(last))};
}

/// Maps the order of u64 to that of i64, and back.
Formula flipped(const Formula& bits) { return bits + top_bit; }

/// An i64 is shifted as if it were 2^64 less, where its top bit is set.
Formula unsigned_shift(const Formula& x, const Formula& count) {
  const Formula n = effective_count(count, 64);
  const Formula excess = x.scalar(1).apply(Op::shift_left, {64 - n});
  return x.apply(Op::shift_right, {n}) + (x < 0).cast(i64) * excess;
}

/// Divides half of `a`, which is natural, and then makes up for the lost bit.
Formula unsigned_quotient(const Formula& a, const Formula& b) {
  const Formula half = maximum(unsigned_shift(a, a.scalar(1)), 0);
  const Formula is_large = b < 0;
  const Formula even = truncated_quotient(half, maximum(where(is_large, 1, b), 0)) * 2;
  const Formula most = where(is_large, 0, even);
  return most + (flipped(b) <= flipped(a - most * b)).cast(i64);
}

// op(x) on u64 -> bitcast(op(bitcast(x))) on i64, corrected where the top bit matters
Results sign_integers(const Match& match) {
  const Op op = match.node.op();
  if (data_element(match.node) != u64 || op == Op::pow) return {};
  if (picks_by_order(match.node) || op == Op::less || op == Op::less_equal) {
    return on_carriers(
        match, [](const Formula& x) { return flipped(reinterpreted(x, i64)); },
        [](const Formula& y) { return reinterpreted(flipped(y), u64); });
  }
  const auto bits = [&](size_t operand) { return reinterpreted(match[operand], i64); };
  switch (op) {
    case Op::abs:
    case Op::prelu: return {match[0]};
    case Op::sign: return {match[0].cast(boolean).cast(u64)};
    case Op::mod:
    case Op::rem: return {match[0] - match[0] / match[1] * match[1]};
    case Op::div:
    case Op::shift_right: {
      const Formula a = bits(0);
      const Formula b = bits(1);
      return {reinterpreted(op == Op::div ? unsigned_quotient(a, b) : unsigned_shift(a, b), u64)};
    }
    default: return on_bits(match, i64);
  }
}

}  // namespace

std::vector<Rule> integer_rules() {
  return {
      rule("sign-integers", "op(x) on u64 -> bitcast(op(bitcast(x))) on i64", typed_roots(),
           sign_integers),
      rule("divide-integers", "div on i64 -> div on i32, or a quotient from the remainder",
           {Op::div}, divide_integers),
      rule("fit-remainder", "rem or mod on integers -> a mod whose divisor is not -1",
           {Op::rem, Op::mod}, fit_remainder),
      rule("search-integers", "arg_max(x) on i64 -> arg_max(x = max(x)) on i32",
           {Op::arg_min, Op::arg_max}, search_integers),
      rule("raise-integers", "pow(x, n) on integers -> a loop over the bits of n", {Op::pow},
           raise_integers),
      rule("reduce-wide-segments", "a scatter that combines i64 -> scatters of places, on i32",
           {Op::scatter_elements}, reduce_wide_segments),
      rule("expand-bitwise", "and, or or xor on integers -> arithmetic around an xor of i32",
           {Op::and_, Op::or_, Op::xor_}, expand_bitwise),
      rule("expand-shift", "a shift -> a product or a quotient", {Op::shift_left, Op::shift_right},
           expand_shift),
  };
}

}  // namespace pith::litert
