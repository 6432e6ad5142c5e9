#include "converter/litert/rules/soft_doubles.h"

#include <numbers>

#include "converter/litert/rules/carriers.h"
#include "converter/litert/rules/quotients.h"
#include "optimizer/decompose/loops.h"
#include "optimizer/decompose/match.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// This much added to a number's bits doubles it.
constexpr double octave = 0x1p52;
constexpr double sign_bit = -0x1p63;
constexpr double one_bits = 1023 * octave;
constexpr double infinity_bits = 2047 * octave;
constexpr double nan_bits = 2047.5 * octave;
/// With this exponent field, a number is its significand.
constexpr double bias = 1075;

Formula modulo(const Formula& x, const Formula& modulus) { return x.apply(Op::mod, {modulus}); }
Formula negation(const Formula& truth) { return truth.apply(Op::not_); }
Formula differ(const Formula& a, const Formula& b) { return a.apply(Op::xor_, {b}); }
Formula power_of_two(const Formula& n) { return n.scalar(1).apply(Op::shift_left, {n}); }

/// Returns the bits of the float64 that is nearest to a natural number.
Formula bits_of(const Formula& number) { return reinterpreted(number.cast(f64), i64); }
/// Returns the whole part of the magnitude with these bits.
Formula whole_part(const Formula& bits) { return reinterpreted(bits, f64).cast(i64); }
/// Shifts a natural number of at most 53 significant bits to the right, by a count of either sign.
Formula shifted(const Formula& number, const Formula& count) {
  return whole_part(maximum(bits_of(number) - count * octave, 0));
}

/// An octave is 1 modulo its predecessor.
Formula exponent_field(const Formula& bits) {
  return modulo(bits - modulo(bits, octave), octave - 1);
}

Formula with_sign(const Formula& is_negative, const Formula& magnitude) {
  return reinterpreted(where(is_negative, magnitude + sign_bit, magnitude), f64);
}

/// A magnitude as significand * 2^(exponent - bias).
struct Parts {
  Formula significand;
  Formula exponent;
};

Parts parts_of(const Formula& magnitude) {
  const Formula field = exponent_field(magnitude);
  return {modulo(magnitude, octave) + minimum(field, 1) * octave, maximum(field, 1)};
}

/// Gives subnormals a significand of 53 bits too. Zero comes out as some tiny number.
Parts normal_parts_of(const Formula& magnitude) {
  const Parts parts = parts_of(magnitude);
  const Formula bits = bits_of(parts.significand);
  return {modulo(bits, octave) + octave, parts.exponent + exponent_field(bits) - bias};
}

/// Returns the bits of the nearest float64. The significand must be below 2^61. If it is not exact,
/// it must be odd, within 1 of the truth, and at least 2^54.
Formula rounded(const Parts& parts) {
  const auto& [significand, exponent] = parts;
  const Formula bits = bits_of(significand);
  const Formula field = exponent_field(bits) + exponent - bias;
  const Formula normal = where(field < 2047, bits + (exponent - bias) * octave, infinity_bits);

  const Formula dropped = clamped(1 - exponent, -64, 64);
  const Formula step = power_of_two(clamped(dropped, 0, 61));
  const Formula rest = modulo(significand, step);
  const Formula is_odd = step <= modulo(significand, step * 2);
  const Formula below = significand - rest;
  const Formula nearest = where(rest * 2 + is_odd.cast(i64) > step, below + step, below);
  return where((field < 1) | equals(significand, 0), shifted(nearest, dropped), normal);
}

/// Returns floor(a * b / 2^46), from halves whose products fit.
Formula high_product(const Formula& a, const Formula& b) {
  constexpr double half = 0x1p23;
  const Formula divisor = a.scalar(half);
  const Formula a_high = floored_quotient(a, divisor);
  const Formula b_high = floored_quotient(b, divisor);
  const Formula a_low = modulo(a, half);
  const Formula b_low = modulo(b, half);
  const Formula carry = floored_quotient(a_low * b_low, divisor);
  return a_high * b_high + floored_quotient(a_high * b_low + a_low * b_high + carry, divisor);
}

/// Returns about a * scale / b, which must be below 2^21.
Formula next_digit(const Formula& a, double scale, const Formula& b) {
  return (a.cast(f32) * scale / b.cast(f32)).apply(Op::round).cast(i64);
}

/// Appends a bit to an approximation, which says on which side of it the truth lies.
Formula with_sticky_bit(const Formula& approximation, const Formula& rest) {
  return approximation * 2 + clamped(rest, -1, 1);
}

}  // namespace

SoftDouble::SoftDouble(const Formula& x)
    : bits_(reinterpreted(x, i64)),
      is_negative_(bits_ < 0),
      magnitude_(where(is_negative_, bits_ - sign_bit, bits_)) {}

Formula SoftDouble::is_nan() const { return magnitude_ > infinity_bits; }
Formula SoftDouble::is_zero() const { return equals(magnitude_, 0); }
Formula SoftDouble::is_infinite() const { return equals(magnitude_, infinity_bits); }
Formula SoftDouble::rank() const { return where(is_negative_, -magnitude_, magnitude_); }

Formula SoftDouble::absolute() const { return reinterpreted(magnitude_, f64); }
Formula SoftDouble::negated() const { return reinterpreted(bits_ + sign_bit, f64); }

Formula SoftDouble::sign() const {
  const Formula unit = where(is_negative_, bits_.scalar(sign_bit + one_bits), one_bits);
  return reinterpreted(where(is_nan() | is_zero(), magnitude_, unit), f64);
}

Formula SoftDouble::key(bool nan_is_last) const {
  return where(is_nan(), nan_is_last ? nan_bits : -nan_bits,
               where(is_negative_, -1 - magnitude_, magnitude_));
}

Formula SoftDouble::of_key(const Formula& key) {
  const Formula magnitude = where(key < 0, -1 - key, key);
  return with_sign(key < 0, where(magnitude > nan_bits, infinity_bits, magnitude));
}

Formula SoftDouble::whole(Op rounding) const {
  const Formula small = minimum(magnitude_, bias * octave);
  const Formula below = whole_part(small);
  Formula goes_up =
      (bits_of(below) < small) & (rounding == Op::floor ? is_negative_ : negation(is_negative_));
  if (rounding == Op::round) {
    const Formula middle = bits_of(below * 2 + 1) - octave;
    goes_up = (middle < small + modulo(below, 2)) & (small < bias * octave);
  }
  const Formula result = bits_of(below + goes_up.cast(i64));
  return with_sign(is_negative_, where(magnitude_ < bias * octave, result, magnitude_));
}

Formula SoftDouble::scaled(const Formula& octaves) const {
  const Parts parts = parts_of(magnitude_);
  const Formula finite = rounded({parts.significand, parts.exponent + octaves});
  return with_sign(is_negative_, where(magnitude_ < infinity_bits, finite, magnitude_));
}

std::pair<Formula, Formula> SoftDouble::split() const {
  const Parts parts = normal_parts_of(magnitude_);
  const Formula is_large = (parts.significand > std::numbers::sqrt2 * octave).cast(i64);
  return {reinterpreted(parts.significand + (1022 - is_large) * octave, f64),
          parts.exponent + is_large - 1023};
}

Formula SoftDouble::plus(const SoftDouble& other) const {
  constexpr int guard_bits = 7;
  const Formula larger = maximum(magnitude_, other.magnitude_);
  const Formula smaller = minimum(magnitude_, other.magnitude_);
  const Parts a = parts_of(larger);
  const Parts b = parts_of(smaller);
  const Formula gap = clamped(a.exponent - b.exponent, 0, 62);
  const Formula guarded = b.significand * (1 << (guard_bits - 1));
  const Formula kept = shifted(guarded, gap);
  const Formula aligned = with_sticky_bit(kept, modulo(guarded, power_of_two(gap)));
  const Formula subtracts = differ(is_negative_, other.is_negative_);
  const Formula sum = a.significand * (1 << guard_bits) + where(subtracts, -aligned, aligned);

  const Formula cancels = subtracts & equals(larger, smaller);
  const Formula magnitude = where(larger < infinity_bits, rounded({sum, a.exponent - guard_bits}),
                                  where(cancels, nan_bits, larger));
  const Formula sign = where(magnitude_ < other.magnitude_, other.is_negative_, is_negative_);
  return with_sign(sign & negation(cancels), magnitude);
}

Formula SoftDouble::times(const SoftDouble& other) const {
  const Parts a = normal_parts_of(magnitude_);
  const Parts b = normal_parts_of(other.magnitude_);
  const Formula product = with_sticky_bit(high_product(a.significand, b.significand),
                                          modulo(a.significand * b.significand, 0x1p46));
  const Formula finite = rounded({product, a.exponent + b.exponent - (bias - 45)});
  const Formula larger = maximum(magnitude_, other.magnitude_);
  const Formula has_zero = is_zero() | other.is_zero();
  return with_sign(
      differ(is_negative_, other.is_negative_),
      where(larger < infinity_bits, where(has_zero, 0, finite), where(has_zero, nan_bits, larger)));
}

/// This is long division, with digits of 19 bits. The rest stays small, although its terms wrap.
Formula SoftDouble::over(const SoftDouble& other) const {
  constexpr double radix = 0x1p19;
  const Parts a = normal_parts_of(magnitude_);
  const Parts b = normal_parts_of(other.magnitude_);
  Formula quotient = bits_.scalar(0);
  Formula rest = a.significand;
  for (int place = 0; place < 3; ++place) {
    const Formula digit = next_digit(rest, radix, b.significand);
    quotient = place == 0 ? digit : quotient * radix + digit;
    rest = rest * radix - digit * b.significand;
  }
  const Formula finite =
      rounded({with_sticky_bit(quotient, rest), a.exponent - b.exponent + (bias - 58)});
  const Formula vanishes = is_zero() | other.is_infinite();
  const Formula explodes = is_infinite() | other.is_zero();
  const Formula is_undefined = is_nan() | other.is_nan() | (vanishes & explodes);
  return with_sign(
      differ(is_negative_, other.is_negative_),
      where(is_undefined, nan_bits, where(vanishes, 0, where(explodes, infinity_bits, finite))));
}

/// The rest is shifted up by ten bits a turn, until it has made up for the gap in exponents.
Formula SoftDouble::remainder(const SoftDouble& other) const {
  constexpr int most_bits = 10;
  const Parts a = parts_of(magnitude_);
  const Parts b = parts_of(other.magnitude_);
  const Formula divisor = maximum(b.significand, 1);
  const Formula gap = maximum(a.exponent - b.exponent, 0);
  const Formula widest = maximum(gap.flattened().reduce(Op::reduce_max, {0}), 0);
  const auto step = [&](const Formula& turn, const Formula::List& rest) -> Formula::List {
    const Formula bits = clamped(turn.with(gap) - turn * most_bits, 0, most_bits);
    return {modulo(rest[0] * power_of_two(bits), divisor)};
  };
  const Formula turns = (words(widest) + (most_bits - 1)) / most_bits;
  const Formula rest = repeat(turns.cast(i64), {modulo(a.significand, divisor)}, step)[0];
  const Formula is_undefined = (infinity_bits <= magnitude_) | other.is_nan() | other.is_zero();
  const Formula finite =
      where(magnitude_ < other.magnitude_, magnitude_, rounded({rest, b.exponent}));
  return with_sign(is_negative_, where(is_undefined, nan_bits, finite));
}

/// Two of Newton's steps each add 14 bits to the root that float32 gives.
Formula SoftDouble::square_root() const {
  constexpr double radix = 0x1p14;
  const Parts parts = normal_parts_of(magnitude_);
  const Formula odd = modulo(parts.exponent - bias, 2);
  const Formula square = parts.significand * (odd + 1);
  Formula root = square.cast(f32).apply(Op::sqrt).cast(i64);
  Formula rest = square - root * root;
  for (int step = 0; step < 2; ++step) {
    const Formula digit = next_digit(rest, radix / 2, root);
    rest = rest * (radix * radix) - digit * (root * (2 * radix) + digit);
    root = root * radix + digit;
  }
  const Formula exponent = (parts.exponent - bias - odd) / 2 + (bias - 29);
  const Formula finite = rounded({with_sticky_bit(root, rest), exponent});
  const Formula positive = where(magnitude_ < infinity_bits, finite, bits_);
  return reinterpreted(where(is_zero(), bits_, where(is_negative_, nan_bits, positive)), f64);
}

}  // namespace pith::litert
