// The discrete Fourier transform. A short one is a product with its matrix. A longer one is cut
// into two by Cooley and Tukey's algorithm, or becomes a convolution by Bluestein's where its
// length is prime or open. Complex numbers lie along a last axis of two.
#include <bit>
#include <cmath>
#include <numbers>

#include "optimizer/decompose/decompositions.h"

namespace pith {
namespace {

using enum ElementType;

/// The matrix of a transform of this length takes 4 MiB.
constexpr int64_t longest_by_matrix = 512;

/// Transforms along the second axis from the end.
using Transform = FunctionRef<Formula(const Formula& signals, bool inverse)>;

Formula by_primitive(const Formula& signals, bool inverse) {
  return signals.apply(Op::dft, {}, {{"inverse", inverse}});
}

/// Returns exp(-2 pi i steps / period), or for the inverse its conjugate. The operands are
/// integers.
Formula unit_roots(const Formula& steps, const Formula& period, bool inverse) {
  const Formula turns = steps.apply(Op::mod, {period}).cast(f32) / period.cast(f32);
  const Formula angles = turns.unsqueeze({-1}) * ((inverse ? 2 : -2) * std::numbers::pi);
  return concat({angles.apply(Op::cos), angles.apply(Op::sin)}, -1);
}

Formula complex_product(const Formula& a, const Formula& b) {
  const auto real = [](const Formula& z) { return z.slice(-1, 0, 1); };
  const auto imaginary = [](const Formula& z) { return z.slice(-1, 1); };
  return concat({real(a) * real(b) - imaginary(a) * imaginary(b),
                 real(a) * imaginary(b) + imaginary(a) * real(b)},
                -1);
}

/// Returns the products of all numbers below `rows` with all below `columns`.
Formula multiplication_table(const Formula& rows, const Formula& columns) {
  return rows.iota().unsqueeze({1}) * columns.iota();
}

Results by_stored_matrix(const Formula& signals, int64_t count, bool inverse) {
  const auto period = static_cast<double>(count);
  const Formula angles =
      signals.positions(-2).cast(f64) * ((inverse ? 2 : -2) * std::numbers::pi / period);
  const auto table = [&](Op op) {
    return (angles.apply(op) / (inverse ? period : 1)).cast(f32).value().constant();
  };
  const Constant* cosines = table(Op::cos);
  const Constant* sines = table(Op::sin);
  if (cosines == nullptr || sines == nullptr) return {};
  const auto entries = [count, cos = cosines->reals(), sin = sines->reals()](
                           int64_t first, int64_t total, void* destination) {
    for (int64_t index = first; index < first + total; ++index) {
      const int64_t row = index / (2 * count);
      const int64_t column = index % (2 * count);
      const int64_t phase = row / 2 * (column / 2) % count;
      // With an exact zero at a half turn, a real signal's highest frequency is real.
      const double sine = 2 * phase == count ? 0 : sin[phase];
      const double crossed = row % 2 == 0 ? -sine : sine;
      static_cast<float*>(destination)[index - first] =
          static_cast<float>(row % 2 == column % 2 ? cos[phase] : crossed);
    }
  };
  const Formula matrix = signals.constant(Constant::derived(f32, {2 * count, 2 * count}, entries));
  return {signals.merge_axes(-2).apply(Op::dense, {matrix}).reshape({signals.shape()})};
}

/// Multiplies by a matrix that each run works out, for signals whose length is `count`.
Formula by_computed_matrix(const Formula& signals, const Formula& count, bool inverse) {
  Formula roots = unit_roots(multiplication_table(count, count), count, inverse);
  if (inverse) roots = roots / count.cast(f32);
  const Formula turned = complex_product(roots, roots.reals({0, 1}));
  const Formula matrix = concat({roots, turned}, 1).reshape({count * 2, count * 2});
  return matmul(signals.reshape({signals.count(0, -2), count * 2}), matrix)
      .reshape({signals.shape()});
}

/// Transforms [batch, first * second, 2] by transforms of those two lengths, in that order.
Formula in_two_stages(const Formula& signals, const Formula& first, const Formula& second,
                      bool inverse, Transform transform) {
  const auto swapped = [](const Formula& z) { return swap_axes(z, 1, 2); };
  const Formula columns =
      transform(swapped(signals.reshape({signals.size(0), first, second, 2})), inverse);
  const Formula twiddles = unit_roots(multiplication_table(second, first), first * second, inverse);
  const Formula rows = transform(swapped(complex_product(columns, twiddles)), inverse);
  return swapped(rows).reshape({signals.shape()});
}

/// Puts plain sums at the frequencies of no turn and of half a turn, so that they are real for a
/// real signal. Noise there would flip their phases.
Formula with_plain_ends(const Formula& spectra, const Formula& signals) {
  const Formula index = signals.positions(1).unsqueeze({1});
  const Formula signs = (1 - index.apply(Op::mod, {2}) * 2).cast(f32);
  return where(equals(index, 0), signals.sum(1, true),
               where(equals(index * 2, signals.size(1)), (signals * signs).sum(1, true), spectra));
}

/// Transforms [batch, count, 2] by transforms of the length `padded`, at least 2 * count - 1.
Formula by_convolution(const Formula& signals, const Formula& padded, bool inverse,
                       Transform transform) {
  const Formula count = signals.size(1);
  const auto chirp = [&](const Formula& n, bool conjugate) {
    return unit_roots(n * n, maximum(count * 2, 1), conjugate);
  };
  const Formula distance = minimum(padded.iota(), padded - padded.iota());
  const Formula filter = chirp(distance, !inverse) * (distance < count).cast(f32).unsqueeze({1});
  const Formula weights = chirp(count.iota(), inverse);
  const Formula spectra =
      transform(complex_product(signals, weights).pad(1, 0, padded - count), false);
  const Formula convolved =
      transform(complex_product(spectra, transform(filter.unsqueeze({0}), false)), true);
  const Formula sums =
      with_plain_ends(complex_product(convolved.slice(1, 0, count), weights), signals);
  return inverse ? sums / count.cast(f32) : sums;
}

/// An open length is padded to a square, whose side is short enough for a matrix.
Formula of_open_length(const Formula& signals, bool inverse) {
  const Formula side = (signals.size(1) * 2).cast(f32).apply(Op::sqrt).cast(i64) + 2;
  const auto by_side = [&](const Formula& z, bool backwards) {
    return by_computed_matrix(z, side, backwards);
  };
  return by_convolution(signals, side * side, inverse, [&](const Formula& z, bool backwards) {
    return in_two_stages(z, side, side, backwards, by_side);
  });
}

Formula of_fixed_length(const Formula& signals, int64_t count, bool inverse) {
  int64_t first = 1;
  for (int64_t factor = 2; factor * factor <= count; ++factor) {
    if (count % factor == 0) first = factor;
  }
  if (first == 1) {
    const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * count - 1));
    return by_convolution(signals, signals.integers({padded}), inverse, &by_primitive);
  }
  // An even second stage keeps a real signal's highest frequency real.
  if (count / first % 2 != 0) first = count / first;
  return in_two_stages(signals, signals.integers({first}), signals.integers({count / first}),
                       inverse, &by_primitive);
}

}  // namespace

Results expand_dft(const Match& match) {
  if (match.x().element != f32) return {};
  const bool inverse = match.attributes.flag("inverse");
  const std::optional<int64_t> count = match.x().size(-2).constant();
  if (count == 0) return {match[0]};
  if (count && *count <= longest_by_matrix) return by_stored_matrix(match[0], *count, inverse);
  const Formula signals = match[0].reshape({match[0].count(0, -2), match[0].size(-2), 2});
  const Formula spectra =
      count ? of_fixed_length(signals, *count, inverse) : of_open_length(signals, inverse);
  return {spectra.reshape({match[0].shape()})};
}

}  // namespace pith
