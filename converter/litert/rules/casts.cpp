// The types in which LiteRT has tensors at most. Its CAST takes no u64 and no float of 8 bits, and
// goes between an integer of 4 bits or fewer and float32 only. These rules leave such a type just
// at the ports, so that inside a graph even those will do that LiteRT lacks.
#include <bit>
#include <cmath>

#include "converter/litert/rules/carriers.h"
#include "converter/litert/rules/families.h"
#include "optimizer/ir/bounds.h"
#include "schema/number.h"

namespace pith::litert {
namespace {

using enum ElementType;

constexpr int mantissa_bits = 23;
constexpr int32_t infinity_bits = 0x7f800000;

bool is_byte_float(ElementType element) { return is_real(element) && size_of(element) == 1; }
bool is_packed(ElementType element) { return is_integer(element) && info(element).bits < 8; }

double decoded(ElementType element, int code) {
  const auto byte = static_cast<uint8_t>(code);
  return load_real(element, &byte);
}

uint8_t encoded(ElementType element, double number, Overflow overflow = Overflow::saturate) {
  uint8_t code = 0;
  store_real(element, number, &code, overflow);
  return code;
}

/// Looks the values of a float of 8 bits or fewer up.
Formula widened_bytes(const Formula& x) {
  std::vector<double> values(1 << info(x.element()).bits);
  for (int code = 0; code < std::ssize(values); ++code) values[code] = decoded(x.element(), code);
  const Formula table = x.constant(Constant::of_reals(f32, {std::ssize(values)}, values));
  return table.gather(words(reinterpreted(x, u8)));
}

/// The magnitudes that a small float tells apart, from the least up, and where others fall.
struct Steps {
  std::vector<double> magnitudes;
  Formula index;
};

/// Rounds to nearest, ties to even. `bits` are those of the magnitude, which is no NaN.
Steps nearest_steps(const Formula& bits, ElementType to) {
  std::vector<double> magnitudes(encoded(to, INFINITY) + 1);
  for (int code = 0; code < std::ssize(magnitudes); ++code) magnitudes[code] = decoded(to, code);
  magnitudes.push_back(INFINITY);

  const int per_octave = encoded(to, 2) - encoded(to, 1);
  const double step = (1 << mantissa_bits) / static_cast<double>(per_octave);
  const auto least_normal = std::bit_cast<int32_t>(static_cast<float>(magnitudes[per_octave]));
  const Formula excess = bits - least_normal;
  const Formula is_odd = (excess / step).apply(Op::mod, {2});
  const Formula normal = (excess + is_odd + (step / 2 - 1)) / step + per_octave;
  const Formula small = reinterpreted(minimum(bits, least_normal), f32);
  const Formula subnormal = words((small * (1 / magnitudes[1])).apply(Op::round));
  return {magnitudes, where(excess < 0, subnormal, normal)};
}

/// The magnitudes are the powers of two from 2^-128 to 2^128, whose ends f8e8m0 lacks.
Steps exponent_steps(const Formula& bits, Rounding rounding) {
  std::vector<double> magnitudes;
  for (int exponent = -128; exponent <= 128; ++exponent) {
    magnitudes.push_back(std::ldexp(1, exponent));
  }
  constexpr double octave = 1 << mantissa_bits;
  // A subnormal is its own bits times 2^-149.
  const Formula normalized =
      where(bits < octave, reinterpreted(bits.cast(f32), i32) - 149 * octave, bits);
  const double carry = rounding == Rounding::up     ? octave - 1
                       : rounding == Rounding::down ? 0
                                                    : octave / 2;
  return {magnitudes, (normalized + carry).apply(Op::shift_right, {mantissa_bits}) + 1};
}

/// Casts float32 to a float of 8 bits or fewer. A table has the codes of each step in both signs,
/// and so holds all that the formats differ in: overflow, NaN and the sign of zero.
Formula narrowed_to_bytes(const Formula& x, ElementType to, const Attributes& attributes) {
  const Formula signed_bits = reinterpreted(x, i32);
  const Formula is_negative = signed_bits < 0;
  const Formula bits = where(is_negative, signed_bits - INT32_MIN, signed_bits);
  const Formula number = minimum(bits, infinity_bits);
  auto [magnitudes, index] = to == f8e8m0
                                 ? exponent_steps(number, attributes.choice<Rounding>("rounding"))
                                 : nearest_steps(number, to);
  const auto count = static_cast<double>(magnitudes.size());
  magnitudes.push_back(NAN);
  const Overflow overflow =
      attributes.flag("no_saturation") ? Overflow::infinity_or_nan : Overflow::saturate;
  std::vector<uint8_t> codes;
  for (const double magnitude : magnitudes) {
    for (const double sign : {1, -1})
      codes.push_back(encoded(to, std::copysign(magnitude, sign), overflow));
  }
  const Formula row = where(bits > infinity_bits, count, minimum(index, count - 1));
  const Formula table = x.constant(Constant::of({std::ssize(codes)}, codes));
  return reinterpreted(table.gather(maximum(row, 0) * 2 + words(is_negative)), to);
}

// cast(x) from a float of 8 bits or fewer -> gather(its values, bitcast(x)); and to one -> a
// rounding of the bits of x
Results cast_small_floats(const Match& match) {
  const ElementType to = match.y().element;
  if (is_byte_float(match.x().element)) return {match.on(widened_bytes(match[0]))};
  if (!is_byte_float(to)) return {};
  return {narrowed_to_bytes(match[0].cast(f32), to, match.attributes)};
}

/// Returns the integers that a cast to a packed type is given, if it is in the form that LiteRT
/// takes. Its CAST wants floats, and would saturate where ONNX's wraps.
Value* packed_integers(const Node* cast) {
  if (cast == nullptr || cast->input(0).element() != f32) return nullptr;
  const Node* widening = cast->input(0).producer(Op::cast);
  const bool is_fit = widening != nullptr && widening->input(0).element() == i32 &&
                      Bounds::of(widening->input(0)).fits(cast->output().element());
  return is_fit ? &widening->input(0) : nullptr;
}

// cast(x) to or from an integer of 4 bits or fewer -> one by way of float32
Results cast_packed_integers(const Match& match) {
  const Formula x = match[0];
  const ElementType to = match.y().element;
  if (is_packed(x.element())) {
    if (Value* integers = packed_integers(x.value().producer(Op::cast))) {
      return {match.on(x.with(*integers))};
    }
    if (to == f32) return {};
    // The floor changes nothing, but keeps the casts on its two sides from merging again.
    const Formula floats = x.cast(f32).apply(Op::floor);
    return {match.on(is_integer(to) ? words(floats) : floats)};
  }
  if (!is_packed(to) || packed_integers(&match.node) != nullptr) return {};
  const Bounds range = Bounds::of(to);
  const auto least = static_cast<double>(range.low);
  const Formula whole = words(x);
  // Again, a sum or a maximum keeps a narrower integer's cast from merging.
  const Formula wrapped =
      Bounds::of(whole).within(range)
          ? maximum(whole, least)
          : (whole + -least).apply(Op::mod, {std::ldexp(1, info(to).bits)}) + least;
  return {wrapped.cast(f32).cast(to)};
}

/// A number from 2^63 on is halved first. The bit that this loses still breaks a tie.
Formula real_of_unsigned(const Formula& x, ElementType to) {
  const Formula bits = reinterpreted(x, i64);
  const Formula quarter = reinterpreted(x.apply(Op::shift_right, {2}), i64);
  const Formula half = (quarter * 2 + minimum(bits.apply(Op::mod, {4}), 1)).cast(to);
  return where(bits < 0, half + half, bits.cast(to));
}

Formula unsigned_of_real(const Formula& x) {
  const Formula large = (x - 0x1p63).cast(i64) + -0x1p63;
  return reinterpreted(where(x < 0x1p63, maximum(x.cast(i64), 0), large), u64);
}

// cast(x) to or from u64 -> one by way of the i64 with the same bits
Results cast_unsigned(const Match& match) {
  const Formula x = match[0];
  const ElementType to = match.y().element;
  if (x.element() == u64) {
    if (!is_real(to)) return {reinterpreted(x, i64).cast(to)};
    return {match.on(real_of_unsigned(x, to == f64 ? f64 : f32))};
  }
  if (to != u64) return {};
  return {is_real(x.element()) ? unsigned_of_real(widened(x)) : reinterpreted(x.cast(i64), u64)};
}

// move(x) of a type of 8 bits or fewer -> bitcast(move(bitcast(x))), or likewise with casts
Results move_small_types(const Match& match) {
  const ElementType element = data_element(match.node);
  if (!is_byte_float(element) && !is_packed(element)) return {};
  if (match.node.op() == Op::shape) {
    const Node* source = match.node.input(0).producer();
    const bool converts =
        source != nullptr && (source->op() == Op::cast || source->op() == Op::bitcast);
    return converts ? Results{match.on(match[0].with(source->input(0)))} : Results{};
  }
  if (!only_moves(match.node)) return {};
  if (is_byte_float(element)) return on_bits(match, u8);
  return on_carriers(
      match, [](const Formula& x) { return words(x); },
      [&](const Formula& y) { return y.cast(element); });
}

// bitcast(bitcast(x)) -> bitcast(x); and of a packed integer, whose bits are a byte's -> a cast
Results merge_bitcasts(const Match& match) {
  const Formula x = match[0];
  const ElementType to = match.y().element;
  if (is_packed(x.element())) return {reinterpreted(x.cast(u8), to)};
  if (x.element() != to && x.value().producer(Op::bitcast) == nullptr) return {};
  return {reinterpreted(x, to)};
}

Roots moves_and_shape() {
  Roots roots = typed_roots();
  roots.ops.insert(roots.ops.end(), {Op::reshape, Op::squeeze, Op::unsqueeze, Op::shape});
  return roots;
}

}  // namespace

std::vector<Rule> cast_rules() {
  return {
      rule("cast-small-floats", "cast(x) to or from a float of 8 bits or fewer -> a look-up",
           {Op::cast}, cast_small_floats),
      rule("cast-packed-integers", "cast(x) to or from i4, u4, i2 or u2 -> one by way of float32",
           {Op::cast}, cast_packed_integers),
      rule("cast-unsigned", "cast(x) to or from u64 -> one by way of i64", {Op::cast},
           cast_unsigned),
      rule("move-small-types", "move(x) of a type that LiteRT cannot move -> one of its bits",
           moves_and_shape(), move_small_types),
      rule("merge-bitcasts", "bitcast(bitcast(x)) -> bitcast(x)", {Op::bitcast}, merge_bitcasts),
  };
}

}  // namespace pith::litert
