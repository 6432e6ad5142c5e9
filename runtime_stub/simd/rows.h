// The functions of a row of float32: transcendental ones, sums, softmax and normalization.
#pragma once

#include "runtime_stub/simd/activations.h"
#include "runtime_stub/simd/functions.h"

namespace pith::runtime::PITH_TARGET {

HWY_INLINE Vector square_root(Vector x) { return hn::Sqrt(x); }

void exp(const float* x, float* y, int64_t count) { unary_rows<exponential>(one_row(x, y, count)); }
void erf(const float* x, float* y, int64_t count) {
  unary_rows<error_function>(one_row(x, y, count));
}
void sqrt(const float* x, float* y, int64_t count) {
  unary_rows<square_root>(one_row(x, y, count));
}

/// Combines `term(strip)` over the strips from `first` up to `last`, in four independent chains.
template <Vector combine(Vector, Vector), class Term>
HWY_INLINE Vector fold(int64_t first, int64_t last, float identity, const Term& term) {
  Vector chains[4] = {splat(identity), splat(identity), splat(identity), splat(identity)};
  for (; first + 4 * lanes <= last; first += 4 * lanes) {
    PITH_UNROLL
    for (int i = 0; i < 4; ++i) chains[i] = combine(chains[i], term(Whole{first + i * lanes}));
  }
  for_each_strip(first, last, [&](auto strip) PITH_INLINE_LAMBDA {
    chains[0] = combine(chains[0], only_inside(strip, term(strip), identity));
  });
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

/// Sums short blocks in float and their sums in double, so that long rows lose no accuracy.
template <class Term>
HWY_INLINE float sum_of(int64_t count, const Term& term) {
  constexpr int64_t block = 128 * lanes;
  double total = count > 0 ? -0.0 : 0.0;
  for (int64_t first = 0; first < count; first += block) {
    total += hn::ReduceSum(floats, fold<plus>(first, smaller(first + block, count), -0.0F, term));
  }
  return static_cast<float>(total);
}

HWY_NOINLINE float sum(const float* x, int64_t count) {
  return sum_of(count, [&](auto strip) { return strip.load(x); });
}

void fill_where(const uint8_t* flags, bool truth, float value, float* x, int64_t count) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto is_false =
        hn::RebindMask(floats, load_widened<uint8_t>(int32s, flags, i) == hn::Zero(int32s));
    store(hn::IfThenElse(truth ? hn::Not(is_false) : is_false, splat(value), load(x + i)), x + i);
  }
  for (; i < count; ++i) x[i] = (flags[i] != 0) == truth ? value : x[i];
}

void fill_by_bits(const uint32_t* words, float value, float* x, int64_t rows, int64_t columns) {
  const hn::RebindToUnsigned<decltype(int32s)> uint32s;
  for (int64_t column = 0; column < columns; column += lanes) {
    const auto bits = hn::LoadU(uint32s, words + column);
    if (hn::AllTrue(uint32s, bits == hn::Zero(uint32s))) continue;
    auto bit = hn::Set(uint32s, 1);
    for (int64_t row = 0; row < rows; ++row, bit = hn::ShiftLeft<1>(bit)) {
      float* const place = x + row * columns + column;
      const auto is_set = hn::RebindMask(floats, hn::TestBit(bits, bit));
      store(hn::IfThenElse(is_set, splat(value), load(place)), place);
    }
  }
}

float largest(const float* x, int64_t count) {
  const auto term = [&](auto strip) { return strip.load(x); };
  return hn::ReduceMax(floats, fold<at_least>(0, count, -infinity, term));
}

float softmax_terms(const float* x, float largest, float* y, int64_t count) {
  return sum_of(count, [=](auto strip) PITH_INLINE_LAMBDA {
    const Vector term = softmax_term(strip.load(x) - splat(largest));
    strip.store(term, y);
    return term;
  });
}

void online_softmax(const ColumnSoftmax& state, const float* scores, int64_t keys, float* terms) {
  const int64_t step = state.columns;
  for (int64_t column = 0; column < step; column += lanes) {
    const Vector before = load(state.largest + column);
    Vector chains[4] = {before, before, before, before};
    const float* score = scores + column;
    for (int64_t left = keys / 4; left > 0; --left) {
      PITH_UNROLL
      for (int i = 0; i < 4; ++i, score += step) chains[i] = at_least(chains[i], load(score));
    }
    for (int64_t left = keys % 4; left > 0; --left, score += step) {
      chains[0] = at_least(chains[0], load(score));
    }
    const Vector largest = at_least(at_least(chains[0], chains[1]), at_least(chains[2], chains[3]));
    store(largest, state.largest + column);

    const Vector shift = hn::IfThenZeroElse(largest == splat(-infinity), largest);
    Vector sum = splat(0);
    float* panel = terms + column / panel_rows * panel_rows * keys + column % panel_rows;
    const auto add_term = [&](int64_t key) PITH_INLINE_LAMBDA {
      const Vector term = softmax_term(load(scores + key * step + column) - shift);
      store(term, panel + key * panel_rows);
      sum = sum + term;
    };
    for_each_of<strips_together>(keys, add_term);
    const Vector shrink = softmax_term(before - shift);
    store(hn::MulAdd(load(state.sums + column), shrink, sum), state.sums + column);
    if (hn::AllTrue(floats, before == largest)) continue;
    float* const end = state.results + state.result_rows * step;
    for (float* result = state.results + column; result < end; result += step) {
      store(load(result) * shrink, result);
    }
  }
}

/// A second pass corrects the rounding of the first, so that equal elements are their own mean.
HWY_INLINE float mean_of(const float* x, int64_t count) {
  const auto size = static_cast<float>(count);
  const float rough = sum(x, count) / size;
  return rough + sum_of(count, [&](auto strip) { return strip.load(x) - splat(rough); }) / size;
}

void normalize(const float* x, const float* scale, const float* bias, float epsilon, bool centred,
               float* y, int64_t count) {
  const auto size = static_cast<float>(count);
  const Vector mean = splat(centred ? mean_of(x, count) : 0);
  const float squares = sum_of(count, [&](auto strip) {
    const Vector deviation = strip.load(x) - mean;
    return deviation * deviation;
  });
  const Vector factor = splat(1 / __builtin_sqrtf(squares / size + epsilon));
  const auto normal = [&](auto strip)
                          PITH_INLINE_LAMBDA { return (strip.load(x) - mean) * factor; };
  if (scale != nullptr && bias != nullptr) {
    return fill_strips<strips_together>(y, count, [&](auto strip) PITH_INLINE_LAMBDA {
      return normal(strip) * strip.load(scale) + strip.load(bias);
    });
  }
  fill_strips(y, count, [&](auto strip) PITH_INLINE_LAMBDA {
    Vector value = normal(strip);
    if (scale != nullptr) value = value * strip.load(scale);
    return bias != nullptr ? value + strip.load(bias) : value;
  });
}

void rotate(const float* x, const float* cos, const float* sin, float* y, int64_t half) {
  for_each_strip(0, half, [&](auto strip) {
    const Vector a = strip.load(x);
    const Vector b = strip.load(x + half);
    strip.store(a * strip.load(cos) - b * strip.load(sin), y);
    strip.store(b * strip.load(cos + half) + a * strip.load(sin + half), y + half);
  });
}

}  // namespace pith::runtime::PITH_TARGET
