// The least and the greatest of floats, where NaN wins and -0 is below +0.
#pragma once

#include "runtime_stub/simd/maps.h"
#include "runtime_stub/simd/quantization.h"

namespace pith::runtime::PITH_TARGET {

HWY_INLINE Vector exact_min(Vector a, Vector b) {
  const Vector number = hn::IfThenElse(a == b, hn::Or(a, b), hn::IfThenElse(a < b, a, b));
  return hn::IfThenElse(hn::IsNaN(a), a, number);
}
HWY_INLINE Vector exact_max(Vector a, Vector b) {
  const Vector number = hn::IfThenElse(a == b, hn::And(a, b), hn::IfThenElse(a > b, a, b));
  return hn::IfThenElse(hn::IsNaN(a), a, number);
}

void min(const float* a, int64_t a_step, const float* b, int64_t b_step, float* y, int64_t count) {
  binary<exact_min>(a, a_step, b, b_step, y, count);
}
void max(const float* a, int64_t a_step, const float* b, int64_t b_step, float* y, int64_t count) {
  binary<exact_max>(a, a_step, b, b_step, y, count);
}

/// Ranks floats by integers, of which the greatest is that of the wanted extreme or of a NaN.
struct Ranking {
  /// Taking this away wraps the NaNs below -Inf around to the top.
  static constexpr int32_t negative_nans = 0x7fffff;

  HWY_INLINE Int32Vector rank(Vector x) const {
    return in_order(hn::BitCast(int32s, x) ^ flip) - hn::Set(int32s, negative_nans);
  }
  HWY_INLINE Vector value(Int32Vector rank) const {
    const Vector x = hn::BitCast(floats, in_order(rank + hn::Set(int32s, negative_nans)) ^ flip);
    return hn::IfThenElse(hn::IsNaN(x), splat(__builtin_nanf("")), x);
  }

  Int32Vector flip;
};

void extremes(const float* x, int64_t step, int64_t count, bool greatest, float* totals,
              int64_t rows) {
  const Ranking ranking{hn::Set(int32s, greatest ? 0 : INT32_MIN)};
  int64_t row = 0;
  // Short rows get a lane each.
  for (; count < 16 && step <= INT32_MAX / lanes && row + lanes <= rows; row += lanes) {
    const Int32Vector starts = hn::Iota(int32s, 0) * hn::Set(int32s, static_cast<int32_t>(step));
    Int32Vector best = ranking.rank(load(totals + row));
    for (int64_t i = 0; i < count; ++i) {
      best = hn::Max(best, ranking.rank(hn::GatherIndex(floats, x + row * step + i, starts)));
    }
    store(ranking.value(best), totals + row);
  }
  for (; row < rows; ++row) {
    const float* const first = x + row * step;
    Int32Vector best = ranking.rank(splat(totals[row]));
    if (count < lanes) {
      for (int64_t i = 0; i < count; ++i) best = hn::Max(best, ranking.rank(splat(first[i])));
    } else {
      int64_t i = 0;
#if PITH_NEON
      // Arm's own instructions order floats so.
      const auto by_fours = [&](const auto& pick) PITH_INLINE_LAMBDA {
        for (; i + 4 * lanes <= count; i += 4 * lanes) {
          const float32x4x4_t four = vld1q_f32_x4(first + i);
          const Vector one(pick(pick(four.val[0], four.val[1]), pick(four.val[2], four.val[3])));
          best = hn::Max(best, ranking.rank(one));
        }
      };
      greatest ? by_fours([](auto a, auto b) { return vmaxq_f32(a, b); })
               : by_fours([](auto a, auto b) { return vminq_f32(a, b); });
#endif
      for (; i + lanes < count; i += lanes) {
        best = hn::Max(best, ranking.rank(load(first + i)));
      }
      best = hn::MaxOfLanes(int32s, hn::Max(best, ranking.rank(load(first + count - lanes))));
    }
    totals[row] = hn::GetLane(ranking.value(best));
  }
}

}  // namespace pith::runtime::PITH_TARGET
