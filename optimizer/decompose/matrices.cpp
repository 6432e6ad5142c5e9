// Determinants, and exact products of integers, in float32.
#include <algorithm>
#include <bit>
#include <cmath>

#include "optimizer/decompose/decompositions.h"
#include "optimizer/decompose/loops.h"
#include "optimizer/ir/bounds.h"

namespace pith {
namespace {

using enum ElementType;

/// Clears one column of matrices [batch, n, n], with the largest of the rows that are still `free`
/// as the pivot. Rows stay in place: each free one above the pivot stands for a swap.
Formula::List eliminate(const Formula& turn, const Formula::List& state) {
  const Formula& matrices = state[0];
  const Formula& free = state[1];
  const Formula& product = state[2];
  const Formula column = matrices.gather(turn, 2);
  const Formula best = where(free, column.apply(Op::abs), -1).apply(Op::arg_max, {}, {{"axis", 1}});
  const Formula top =
      matrices.merge_axes(0, 2).gather(matrices.positions(0) * matrices.size(1) + best);
  const Formula pivot = top.gather(turn, 1);
  const Formula offset = matrices.positions(1) - best.unsqueeze({1});
  const Formula is_odd = words(free & (offset < 0)).sum(1).apply(Op::mod, {2}) > 0;
  const Formula left = free & equals(offset, 0).apply(Op::not_);
  const Formula divisor = where(equals(pivot, 0), 1, pivot).unsqueeze({1});
  const Formula factors = where(left, column / divisor, 0);
  return {matrices - factors.unsqueeze({2}) * top.unsqueeze({1}), left,
          product * where(is_odd, -pivot, pivot)};
}

/// How integers of up to `bits` bits and a sign are cut into digits.
struct Digits {
  int width() const { return (bits + count - 1) / count; }

  /// Returns them as floats, from the lowest. Only the highest may be negative.
  Formula::List of(const Formula& integers) const {
    const double base = std::ldexp(1, width());
    Formula::List digits = {integers.cast(f32)};
    while (std::ssize(digits) < count) {
      const Formula rest = (digits.back() * (1 / base)).apply(Op::floor);
      digits.back() = digits.back() - rest * base;
      digits.push_back(rest);
    }
    return digits;
  }

  int bits;
  int count = 1;
};

/// Returns the fewest digits of two factors for which a sum of `terms` products is exact in
/// float32. Of equal choices it cuts the first factor, since the second is most often weights.
std::optional<std::pair<Digits, Digits>> exact_digits(int a_bits, int b_bits, int64_t terms) {
  for (int products = 1; products <= a_bits * b_bits; ++products) {
    for (int count = 1; count <= products; ++count) {
      const Digits a = {a_bits, products / count};
      const Digits b = {b_bits, count};
      if (products % count == 0 && std::ldexp(terms, a.width() + b.width()) <= 0x1p24) {
        return std::pair(a, b);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Results expand_determinant(const Match& match) {
  const Formula x = widened(match[0]);
  const Formula batch = x.count(0, -2);
  const Formula size = x.size(-1);
  const Formula all_free = x.with(match.builder.scalar(boolean, 1)).expand({batch, size});
  const Formula products = repeat(
      size, {x.reshape({batch, size, size}), all_free, x.scalar(1).expand({batch})}, &eliminate)[2];
  return {products.reshape({x.shape(0, -2)}).cast(match.x().element)};
}

Results expand_integer_product(const Match& match) {
  if (match.x().element != i32 || match.has(2) || match.has(3)) return {};
  const std::vector<Size>& weights = *match.node.input(1).type.shape;
  const Size summed = match.node.op() == Op::conv ? product(std::span(weights).subspan(1))
                      : match.rank() > 1 && match.attributes.flag("transpose_a")
                          ? match.x().size(-2)
                          : match.x().size(-1);
  const double a_most = Bounds::of(match.node.input(0)).magnitude();
  const double b_most = Bounds::of(match.node.input(1)).magnitude();
  if (!summed.is_constant() || std::max(a_most, b_most) > 0x1p17) return {};
  const auto bits = [](double most) {
    return static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max(most - 1, 1.0))));
  };
  const auto cuts = exact_digits(bits(a_most), bits(b_most), summed.value());
  if (!cuts) return {};

  // Horner's rule, in integers that wrap as the product's own do.
  const auto joined = [](const Formula::List& parts, const Digits& digits) {
    Formula sum = parts.back();
    for (size_t index = parts.size() - 1; index-- > 0;) {
      sum = sum * std::ldexp(1, digits.width()) + parts[index];
    }
    return sum;
  };
  const Formula::List a_digits = cuts->first.of(match[0]);
  Formula::List sums;
  for (const Formula& b : cuts->second.of(match[1])) {
    Formula::List products;
    for (const Formula& a : a_digits) products.push_back(words(match.again({a, b})));
    sums.push_back(joined(products, cuts->first));
  }
  return {joined(sums, cuts->second)};
}

}  // namespace pith
