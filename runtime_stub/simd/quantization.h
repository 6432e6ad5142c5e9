// Converts between rows of floats and rows of bytes that share one scale and one zero point.
#pragma once

#include "runtime_stub/simd/int8_vectors.h"

namespace pith::runtime::PITH_TARGET {

/// Turns the bits of floats into integers of the same order, and back. NaNs lie beyond both ends.
HWY_INLINE Int32Vector in_order(Int32Vector bits) {
  return bits ^ (hn::BroadcastSignBit(bits) & hn::Set(int32s, INT32_MAX));
}

Bounds bounds(const float* x, int64_t count) {
  Int32Vector low = hn::Set(int32s, INT32_MAX);
  Int32Vector high = hn::Set(int32s, INT32_MIN);
  for_each_strip(0, count, [&](auto strip) PITH_INLINE_LAMBDA {
    const Int32Vector key = in_order(hn::BitCast(int32s, only_inside(strip, strip.load(x), x[0])));
    low = hn::Min(low, key);
    high = hn::Max(high, key);
  });
  const float least = hn::GetLane(hn::BitCast(floats, in_order(hn::MinOfLanes(int32s, low))));
  const float greatest = hn::GetLane(hn::BitCast(floats, in_order(hn::MaxOfLanes(int32s, high))));
  return least <= greatest ? Bounds{least, greatest}
                           : Bounds{__builtin_nanf(""), __builtin_nanf("")};
}

inline constexpr hn::Rebind<uint8_t, decltype(floats)> narrow_bytes;

/// Makes a signed byte unsigned, which leaves the difference of two as it is.
inline int flip_of(const Int8Parameters& scale) { return scale.is_signed ? 0x80 : 0; }

/// Does whole panels' worth without dividing, and returns how many elements it has done: none if it
/// meets a value that is not finite. One fused step makes a product with the rounded reciprocal the
/// rounded quotient (Brisebarre, Muller and Raina, 2004), as long as nothing underflows.
HWY_INLINE int64_t quantize_finite(const float* x, const Int8Parameters& scale, uint8_t* y,
                                   int64_t count) {
  if (lanes == 1 || !(0x1p-60F < scale.scale && scale.scale < 0x1p60F)) return 0;
  const Vector divisor = splat(scale.scale);
  const Vector reciprocal = splat(1 / scale.scale);
  const uint8_t flip = scale.is_signed ? 0 : 0x80;
  const Narrower narrow(
      {nullptr, static_cast<int8_t>(scale.zero_point ^ flip), INT8_MIN, INT8_MAX});
  Vector checks[panel_vectors];
  for (Vector& check : checks) check = splat(0);
  int64_t i = 0;
  for (; i + panel_rows <= count; i += panel_rows) {
    const Words levels = words_of([&](int v) PITH_INLINE_LAMBDA {
      const Vector value = load(x + i + v * lanes);
      const Vector guess = value * reciprocal;
      const Vector rest = multiply_subtract(guess, divisor, value);
      checks[v] = checks[v] + rest;
      return hn::NearestInt(multiply_add(rest, reciprocal, guess));
    });
    const Bytes bytes = narrow(levels) ^ static_cast<int8_t>(flip);
    __builtin_memcpy(y + i, &bytes, sizeof bytes);
  }
  for (const Vector& check : checks) {
    if (!hn::AllTrue(floats, hn::IsFinite(check))) return 0;
  }
  return i;
}

void quantize(const float* x, const Int8Parameters& scale, uint8_t* y, int64_t count) {
  const Vector divisor = splat(scale.scale);
  const Vector zero = splat(static_cast<float>(scale.zero_point ^ flip_of(scale)));
  const Int32Vector flip = hn::Set(int32s, flip_of(scale));
  const auto convert = [&](Vector value) PITH_INLINE_LAMBDA {
    const Vector level = clamp(hn::Round(value / divisor) + zero, 0, 255);
    const auto is_nan = hn::RebindMask(int32s, hn::IsNaN(level));
    return hn::TruncateTo(
        narrow_bytes, hn::BitCast(hn::RebindToUnsigned<decltype(int32s)>(),
                                  hn::IfThenZeroElse(is_nan, hn::ConvertTo(int32s, level)) ^ flip));
  };
  int64_t i = quantize_finite(x, scale, y, count);
  for (; i + lanes <= count; i += lanes) hn::StoreU(convert(load(x + i)), narrow_bytes, y + i);
  if (i == count) return;
  hn::StoreN(convert(hn::LoadN(floats, x + i, count - i)), narrow_bytes, y + i, count - i);
}

void dequantize(const uint8_t* x, const Int8Parameters& scale, float* y, int64_t count) {
  const Vector factor = splat(scale.scale);
  const Int32Vector zero = hn::Set(int32s, scale.zero_point ^ flip_of(scale));
  const Int32Vector flip = hn::Set(int32s, flip_of(scale));
  const auto convert = [&](auto bytes) PITH_INLINE_LAMBDA {
    return hn::ConvertTo(floats, (hn::PromoteTo(int32s, bytes) ^ flip) - zero) * factor;
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store(convert(hn::LoadU(narrow_bytes, x + i)), y + i);
  if (i == count) return;
  hn::StoreN(convert(hn::LoadN(narrow_bytes, x + i, count - i)), floats, y + i, count - i);
}

}  // namespace pith::runtime::PITH_TARGET
