#include "schema/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace pith {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A sign, an exponent and a mantissa in 16 bits or fewer. Codes leave out the sign bit.
struct NarrowFloat {
  int mantissa_bits = 0;
  int bias = 0;
  uint32_t sign_bit = 0;
  uint32_t largest = 0;  ///< The last finite code.
  uint32_t nan = 0;      ///< `sign_bit` where NaN takes the place of -0, and 0 where there is none.
  bool has_infinity = false;
};

NarrowFloat format_of(ElementType type) {
  switch (type) {
    case ElementType::f16: return {10, 15, 0x8000, 0x7bff, 0x7e00, true};
    case ElementType::bf16: return {7, 127, 0x8000, 0x7f7f, 0x7fc0, true};
    case ElementType::f8e4m3fn: return {3, 7, 0x80, 0x7e, 0x7f, false};
    case ElementType::f8e4m3fnuz: return {3, 8, 0x80, 0x7f, 0x80, false};
    case ElementType::f8e5m2: return {2, 15, 0x80, 0x7b, 0x7e, true};
    case ElementType::f8e5m2fnuz: return {2, 16, 0x80, 0x7f, 0x80, false};
    default: return {1, 1, 0x8, 0x7, 0, false};
  }
}

double decode(const NarrowFloat& format, uint32_t bits) {
  const uint32_t code = bits & (format.sign_bit - 1);
  const double sign = (bits & format.sign_bit) != 0 ? -1 : 1;
  if (bits == format.sign_bit && format.nan == format.sign_bit) return not_a_number;
  if (code > format.largest) {
    return format.has_infinity && code == format.largest + 1 ? sign * infinity : not_a_number;
  }
  const int exponent = std::max(static_cast<int>(code >> format.mantissa_bits), 1);
  const uint32_t significand = code - (static_cast<uint32_t>(exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(significand, exponent - format.bias - format.mantissa_bits);
}

uint32_t encode(const NarrowFloat& format, double value, Overflow overflow) {
  const uint32_t sign = std::signbit(value) ? format.sign_bit : 0;
  if (std::isnan(value)) return format.nan != 0 ? format.nan : format.sign_bit;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = magnitude == 0 ? 1 : std::max(std::ilogb(magnitude) + format.bias, 1);
  const double scaled = std::ldexp(magnitude, format.mantissa_bits + format.bias - exponent);
  // A significand that rounds up to the next power of two carries into the exponent.
  const uint32_t code = (static_cast<uint32_t>(exponent - 1) << format.mantissa_bits) +
                        static_cast<uint32_t>(std::nearbyint(scaled));
  if (code == 0 && format.nan == format.sign_bit) return 0;
  if (code <= format.largest) return sign | code;
  if (overflow == Overflow::saturate || format.nan == 0) return sign | format.largest;
  return sign | (format.has_infinity ? format.largest + 1 : format.nan);
}

/// f8e8m0 is a bare exponent: powers of two from 2^-127 to 2^127, and NaN.
uint32_t encode_exponent(double value, Overflow overflow) {
  constexpr uint32_t nan = 0xff;
  if (std::isnan(value)) return nan;
  const double magnitude = std::clamp(std::abs(value), 0x1p-200, 0x1p200);
  const int exponent = std::ilogb(magnitude);
  const int code = exponent + 127 + (std::ldexp(magnitude, -exponent) >= 1.5 ? 1 : 0);
  const int clamped = std::clamp(code, 0, 254);
  return code == clamped || overflow == Overflow::saturate ? static_cast<uint32_t>(clamped) : nan;
}

template <class T>
T load(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

uint64_t load_bits(ElementType type, const void* element) {
  switch (size_of(type)) {
    case 1: return load<uint8_t>(element);
    case 2: return load<uint16_t>(element);
    case 4: return load<uint32_t>(element);
    default: return load<uint64_t>(element);
  }
}

/// Returns the value of the low bits that an integer type has.
int64_t wrap(ElementType type, uint64_t bits) {
  const int spare = 64 - info(type).bits;
  const uint64_t high = bits << spare;
  return is_signed(type) ? static_cast<int64_t>(high) >> spare
                         : static_cast<int64_t>(high >> spare);
}

}  // namespace

double load_real(ElementType type, const void* element) {
  if (type == ElementType::f32) return load<float>(element);
  if (type == ElementType::f64) return load<double>(element);
  if (type == ElementType::u64) return static_cast<double>(load<uint64_t>(element));
  if (!is_real(type)) return static_cast<double>(load_integer(type, element));
  const auto bits = static_cast<uint32_t>(load_bits(type, element));
  if (type != ElementType::f8e8m0) return decode(format_of(type), bits);
  return bits == 0xff ? not_a_number : std::ldexp(1, static_cast<int>(bits) - 127);
}

int64_t load_integer(ElementType type, const void* element) {
  const uint64_t bits = load_bits(type, element);
  return type == ElementType::boolean ? int64_t{bits != 0} : wrap(type, bits);
}

void store_real(ElementType type, double value, void* element, Overflow overflow) {
  uint64_t bits = 0;
  if (type == ElementType::f64) {
    bits = std::bit_cast<uint64_t>(value);
  } else if (type == ElementType::f32) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  } else if (type == ElementType::f8e8m0) {
    bits = encode_exponent(value, overflow);
  } else {
    bits = encode(format_of(type), value, size_of(type) > 1 ? Overflow::infinity_or_nan : overflow);
  }
  std::memcpy(element, &bits, size_of(type));
}

void store_integer(ElementType type, int64_t value, void* element) {
  const int64_t stored =
      type == ElementType::boolean ? int64_t{value != 0} : wrap(type, static_cast<uint64_t>(value));
  std::memcpy(element, &stored, size_of(type));
}

}  // namespace pith
