// The maxima and the averages of bytes.
#pragma once

#include "runtime_stub/simd/int8_vectors.h"

namespace pith::runtime::PITH_TARGET {

void max_pool_int8(const WindowRun& given, const int8_t* x, int64_t channels, int8_t* y) {
  const WindowRun run = given;
  // The last piece may overlap the one before it.
  const auto pool = [&]<int vectors>(auto tag) PITH_INLINE_LAMBDA {
    constexpr int64_t width = hn::MaxLanes(decltype(tag)());
    for (int64_t i = 0; i < run.count; ++i) {
      for (int64_t first = 0; first < channels; first += vectors * width) {
        const int64_t channel = smaller(first, channels - vectors * width);
        hn::Vec<decltype(tag)> greatest[vectors];
        PITH_UNROLL
        for (auto& each : greatest) each = hn::Set(tag, INT8_MIN);
        for (const Tap* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
          const int8_t* const inputs = x + tap->input + i * run.input_step + channel;
          PITH_UNROLL
          for (int v = 0; v < vectors; ++v) {
            greatest[v] = hn::Max(greatest[v], hn::LoadU(tag, inputs + v * width));
          }
        }
        int8_t* const results = y + run.output + i * run.output_step + channel;
        PITH_UNROLL
        for (int v = 0; v < vectors; ++v) hn::StoreU(greatest[v], tag, results + v * width);
      }
    }
  };
  if constexpr (lanes > 1) {
    if (channels >= 64) return pool.template operator()<16 / lanes>(hn::ScalableTag<int8_t>());
    if (channels >= 8) return pool.template operator()<1>(hn::CappedTag<int8_t, 8>());
  }
  pool.template operator()<1>(hn::CappedTag<int8_t, 1>());
}

/// Averages the positions at the offsets that `offset_of` gives.
HWY_INLINE void average_bytes(const Int8Average& average, const Narrower& narrow, int64_t terms,
                              const auto& offset_of, int8_t* y) {
  // A float32 holds the sum of so many exactly.
  constexpr int64_t most_terms = 1 << 16;
  for_each_panel(average.channels, [&](int64_t channel, auto extent) PITH_INLINE_LAMBDA {
    Vector totals[panel_vectors];
    for (Vector& total : totals) total = splat(0);
    for (int64_t first = 0; first < terms; first += most_terms) {
      const int64_t last = smaller(first + most_terms, terms);
      Words sums = splat_words(static_cast<int32_t>(first - last) * average.x_zero);
      for (int64_t term = first; term < last; ++term) {
        const Words x = extent.load(average.x + offset_of(term) + channel);
        sums = words_of([&](int v) PITH_INLINE_LAMBDA { return sums.parts[v] + x.parts[v]; });
      }
      PITH_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        totals[v] = totals[v] + hn::ConvertTo(floats, sums.parts[v]);
      }
    }
    const Words rounded = words_of([&](int v) PITH_INLINE_LAMBDA {
      return hn::NearestInt(totals[v] * splat(average.scale) / splat(average.divisor));
    });
    extent.store(narrow(rounded), y + channel);
  });
}

void average_pool_int8(const WindowRun& run, const Int8Average& average) {
  const Narrower narrow(average.result);
  for (int64_t i = 0; i < run.count; ++i) {
    const auto offset_of = [&](int64_t tap) { return run.taps[tap].input + i * run.input_step; };
    average_bytes(average, narrow, run.tap_count, offset_of,
                  average.result.y + run.output + i * run.output_step);
  }
}

void mean_int8(int64_t positions, const Int8Average& average) {
  const auto offset_of = [&](int64_t position) { return position * average.channels; };
  average_bytes(average, Narrower(average.result), positions, offset_of, average.result.y);
}

}  // namespace pith::runtime::PITH_TARGET
