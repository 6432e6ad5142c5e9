// Between rows of floats and rows of bytes that share one scale and one zero point.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

/// Turns the bits of floats into integers of the same order, and back. NaNs lie beyond both ends.
HWY_INLINE Words in_order(Words bits) {
  return bits ^ (hn::BroadcastSignBit(bits) & hn::Set(words, INT32_MAX));
}

Bounds bounds(const float* x, int64_t count) {
  Words low = hn::Set(words, INT32_MAX);
  Words high = hn::Set(words, INT32_MIN);
  for_each_part(0, count, [&](auto part) PITH_INLINE_LAMBDA {
    const Words key = in_order(hn::BitCast(words, part.keep(part.load(x), x[0])));
    low = hn::Min(low, key);
    high = hn::Max(high, key);
  });
  const float least = hn::GetLane(hn::BitCast(floats, in_order(hn::MinOfLanes(words, low))));
  const float greatest = hn::GetLane(hn::BitCast(floats, in_order(hn::MaxOfLanes(words, high))));
  return least <= greatest ? Bounds{least, greatest}
                           : Bounds{__builtin_nanf(""), __builtin_nanf("")};
}

inline constexpr hn::Rebind<uint8_t, decltype(floats)> narrow_bytes;

/// Makes a signed byte unsigned, which leaves the difference of two as it is.
inline int flip_of(const ByteScale& scale) { return scale.is_signed ? 0x80 : 0; }

void quantize(const float* x, const ByteScale& scale, uint8_t* y, int64_t count) {
  const Vector divisor = splat(scale.scale);
  const Vector zero = splat(static_cast<float>(scale.zero_point ^ flip_of(scale)));
  const Words flip = hn::Set(words, flip_of(scale));
  const auto convert = [&](Vector value) PITH_INLINE_LAMBDA {
    const Vector level = clamp(hn::Round(value / divisor) + zero, 0, 255);
    const auto is_nan = hn::RebindMask(words, hn::IsNaN(level));
    return hn::TruncateTo(
        narrow_bytes, hn::BitCast(hn::RebindToUnsigned<decltype(words)>(),
                                  hn::IfThenZeroElse(is_nan, hn::ConvertTo(words, level) ^ flip)));
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(convert(load(x + i)), narrow_bytes, y + i);
  if (i == count) return;
  hn::StoreN(convert(hn::LoadN(floats, x + i, count - i)), narrow_bytes, y + i, count - i);
}

void dequantize(const uint8_t* x, const ByteScale& scale, float* y, int64_t count) {
  const Vector factor = splat(scale.scale);
  const Words zero = hn::Set(words, scale.zero_point ^ flip_of(scale));
  const Words flip = hn::Set(words, flip_of(scale));
  const auto convert = [&](auto bytes) PITH_INLINE_LAMBDA {
    return hn::ConvertTo(floats, (hn::PromoteTo(words, bytes) ^ flip) - zero) * factor;
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store(convert(hn::LoadU(narrow_bytes, x + i)), y + i);
  if (i == count) return;
  hn::StoreN(convert(hn::LoadN(narrow_bytes, x + i, count - i)), floats, y + i, count - i);
}

}  // namespace pith::runtime::PITH_TARGET
