#include "converter/litert/rules/bits.h"

#include <bit>

#include "converter/litert/rules/quotients.h"

namespace pith::litert {
namespace {

using enum ElementType;

constexpr double word_range = 0x1p32;

Formula halved(const Formula& x) { return x.apply(Op::shift_right, {1}); }

/// A sum is the xor plus twice the and. Where that could overflow, the lowest bits go apart.
Formula common_bits(const Formula& a, const Formula& b, const Formula& different) {
  constexpr Bounds small = {INT32_MIN / 2, INT32_MAX / 2};
  if (Bounds::of(a).within(small) && Bounds::of(b).within(small)) return halved(a + b - different);
  return halved(a) + halved(b) - halved(different) + (a * b).apply(Op::mod, {2});
}

/// Returns x & mask as a remainder, if the mask is a run of the lowest bits.
std::optional<Formula> low_bits(const Formula& x, const Formula& mask) {
  const Bounds bounds = Bounds::of(mask);
  const bool is_run = bounds.low == bounds.high && bounds.low >= 0 &&
                      bounds.low < Bounds::of(x.element()).high &&
                      std::has_single_bit<uint64_t>(bounds.low + 1);
  return is_run ? std::optional(x.apply(Op::mod, {mask + 1})) : std::nullopt;
}

Formula by_halves(Op op, const Formula& a, const Formula& b) {
  Formula low = words(a).apply(op, {words(b)}).cast(i64);
  if (Bounds::of(a).fits(i32) && Bounds::of(b).fits(i32)) return low;
  Formula unsigned_low = low.apply(Op::mod, {word_range});
  if (Bounds::of(a).fits(u32) && Bounds::of(b).fits(u32)) return unsigned_low;
  const auto high = [](const Formula& x) {
    return words(floored_quotient(x, x.scalar(word_range)));
  };
  const Formula a_high = high(a);
  return a_high.apply(op, {high(b)}).cast(i64) * word_range + unsigned_low;
}

/// Returns 2^n as the type of n wraps it, for n from 0 to `most`.
Formula power_of_two(const Formula& n, int most) {
  std::vector<int64_t> powers;
  for (int bit = 0; bit <= most; ++bit) powers.push_back(bit < 64 ? int64_t{1} << bit : 0);
  return n.constant(Constant::of_integers(n.element(), {most + 1}, powers)).gather(n);
}

}  // namespace

Formula effective_count(const Formula& count, int width) {
  const Bounds bounds = Bounds::of(count);
  if (bounds.within({0, width})) return count;
  const Formula limited = minimum(count, width);
  return bounds.low >= 0 ? limited : maximum(where(count < 0, width, limited), 0);
}

Results expand_bitwise(const Match& match) {
  const Op op = match.node.op();
  const Formula a = match[0];
  const Formula b = match[1];
  if (a.element() != i32 && a.element() != i64) return {};
  if (op == Op::and_) {
    if (const std::optional<Formula> masked = low_bits(a, b)) return {*masked};
    if (const std::optional<Formula> masked = low_bits(b, a)) return {*masked};
  }
  if (a.element() == i64) return {by_halves(op, a, b)};
  if (op == Op::xor_) return {};
  const Formula different = a.apply(Op::xor_, {b});
  const Formula common = common_bits(a, b, different);
  return {op == Op::and_ ? common : common + different};
}

Results expand_shift(const Match& match) {
  const Formula x = match[0];
  if (x.element() != i32 && x.element() != i64) return {};
  const int width = info(x.element()).bits;
  if (match.node.op() == Op::shift_left) {
    return {x * power_of_two(effective_count(match[1], width), width)};
  }
  // LiteRT takes a count that is too large as the largest, but a negative one as 0.
  if (x.element() == i32 && Bounds::of(match[1]).low >= 0) return {};
  const Formula count = effective_count(match[1], width - 1);
  if (Bounds::of(x).fits(i32)) return {match.again({words(x), words(count)}).cast(x.element())};
  // An i64 does not hold 2^63.
  const Formula quotient = floored_quotient(x, power_of_two(minimum(count, 62), 62));
  if (Bounds::of(count).high < 63) return {quotient};
  return {where(count < 63, quotient, -(x < 0).cast(i64))};
}

}  // namespace pith::litert
