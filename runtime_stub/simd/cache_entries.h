// Reads and writes the keys and values of a KV cache, in any of its types.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

/// One key or value.
template <class Element>
struct Entry {
  static constexpr bool is_scaled = sizeof(Element) == 1;

  HWY_INLINE Vector at(int64_t channel) const {
    if constexpr (is_scaled) {
      return hn::ConvertTo(floats, load_widened<int8_t>(int32s, data, channel));
    } else {
      return load(data + channel);
    }
  }
  HWY_INLINE float single(int64_t channel) const {
    if constexpr (is_scaled) {
      return data[channel];
    } else {
      return hn::GetLane(splat_element(data + channel));
    }
  }
  HWY_INLINE float scale(int64_t width) const {
    float scale = 1;
    if constexpr (is_scaled) __builtin_memcpy(&scale, data + width, sizeof scale);
    return scale;
  }

  const Element* data;
};

/// A tile reads each of this many entries once, for all of its queries.
inline constexpr int tile_entries = 4;
inline constexpr int tile_queries = 3;

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void store_totals(const Vector (&sums)[tile_entries], float* y) {
  for (int i = 0; i < tile_entries; ++i) store(sums[i], y + i);
}
#elif PITH_NEON
HWY_INLINE void store_totals(const Vector (&sums)[tile_entries], float* y) {
  vst1q_f32(y,
            vpaddq_f32(vpaddq_f32(sums[0].raw, sums[1].raw), vpaddq_f32(sums[2].raw, sums[3].raw)));
}
#else
template <class Tag>
HWY_INLINE void store_sum_of_blocks(Tag tag, hn::Vec<Tag> x, float* y) {
  if constexpr (hn::MaxLanes(Tag()) == tile_entries) {
    hn::StoreU(x, tag, y);
  } else {
    const hn::Half<Tag> half;
    store_sum_of_blocks(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x), y);
  }
}

/// Adds up the lanes of each vector, with the shuffles of a transposition.
HWY_INLINE void store_totals(const Vector (&sums)[tile_entries], float* y) {
  const auto pairs = [](Vector a, Vector b) PITH_INLINE_LAMBDA {
    return hn::InterleaveLower(floats, a, b) + hn::InterleaveUpper(floats, a, b);
  };
  store_sum_of_blocks(floats, pairs(pairs(sums[0], sums[2]), pairs(sums[1], sums[3])), y);
}
#endif

/// The two products, over the channels that fill whole vectors. `x` and `y` are a ForEachQuery's.
template <class Element, int queries, int count>
struct EntryTile {
  HWY_INLINE EntryTile(const CacheEntries& all, int64_t first) : width(all.width) {
    PITH_UNROLL
    for (int i = 0; i < count; ++i) {
      entries[i] = {static_cast<const Element*>(all.data) + (first + i) * all.step};
    }
  }

  HWY_INLINE void score(const float* x, float* y, int64_t step) const {
    Vector sums[queries][count];
    each([&](int q, int i) PITH_INLINE_LAMBDA { sums[q][i] = splat(0); });
    PITH_ROLL
    for (int64_t channel = 0; channel + lanes <= width; channel += lanes) {
      each([&](int q, int i) PITH_INLINE_LAMBDA {
        sums[q][i] =
            multiply_add(entries[i].at(channel), load(x + q * width + channel), sums[q][i]);
      });
    }
    each([&](int q, int i) PITH_INLINE_LAMBDA { sums[q][i] = scaled(sums[q][i], i); });
    PITH_UNROLL
    for (int q = 0; q < queries; ++q) {
      if constexpr (count == 1) {
        y[q * step] = hn::ReduceSum(floats, sums[q][0]);
      } else {
        store_totals(sums[q], y + q * step);
      }
    }
  }

  HWY_INLINE void weigh(const float* x, float* y, int64_t step) const {
    Vector weights[queries][count];
    each([&](int q, int i)
             PITH_INLINE_LAMBDA { weights[q][i] = scaled(splat(x[q * step + i]), i); });
    PITH_ROLL
    for (int64_t channel = 0; channel + lanes <= width; channel += lanes) {
      Vector sums[queries];
      PITH_UNROLL
      for (int q = 0; q < queries; ++q) sums[q] = load(y + q * width + channel);
      each([&](int q, int i) PITH_INLINE_LAMBDA {
        sums[q] = multiply_add(entries[i].at(channel), weights[q][i], sums[q]);
      });
      PITH_UNROLL
      for (int q = 0; q < queries; ++q) store(sums[q], y + q * width + channel);
    }
  }

  HWY_INLINE Vector scaled(Vector x, int i) const {
    return Entry<Element>::is_scaled ? x * splat(entries[i].scale(width)) : x;
  }

  template <class Visit>
  HWY_INLINE static void each(const Visit& visit) {
    PITH_UNROLL
    for (int i = 0; i < count; ++i) {
      PITH_UNROLL
      for (int q = 0; q < queries; ++q) visit(q, i);
    }
  }

  int64_t width;
  Entry<Element> entries[count];
};

enum class Product : bool { scores, weighted_sums };

/// Does the entries from `first` up to `last`, which make whole tiles.
template <Product product, class Element, int queries, int count>
HWY_NOINLINE void entry_tiles(const CacheEntries& all, int64_t first, int64_t last, const float* x,
                              float* y, int64_t step) {
  // Other heads' entries lie between these, which hardware does not foresee well.
  constexpr int64_t entries_ahead = 48;
  const CacheEntries entries = all;
  const int64_t ahead = entries_ahead * entries.step * sizeof(Element);
  const int64_t bytes = entries.width * sizeof(Element) + (Entry<Element>::is_scaled ? 4 : 0);
  for (; first < last; first += count) {
    const EntryTile<Element, queries, count> tile(entries, first);
    PITH_ROLL
    for (int64_t line = 0; count > 1 && line < bytes; line += 64) {
      PITH_UNROLL
      for (const auto entry : tile.entries) {
        const uintptr_t address = reinterpret_cast<uintptr_t>(entry.data) + ahead + line;
        __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-int-to-ptr)
      }
    }
    if constexpr (product == Product::scores) {
      tile.score(x, y + first, step);
    } else {
      tile.weigh(x + first, y, step);
    }
  }
}

/// Adds what the channels after the last whole vector give.
template <Product product, class Element>
HWY_INLINE void last_channels(const CacheEntries& all, const float* x, float* y) {
  const int64_t first = all.width / lanes * lanes;
  for (int64_t i = 0; first < all.width && i < all.count; ++i) {
    const Entry<Element> entry = {static_cast<const Element*>(all.data) + i * all.step};
    PITH_ROLL
    for (int64_t channel = first; channel < all.width; ++channel) {
      const float value = entry.single(channel) * entry.scale(all.width);
      constexpr bool scores = product == Product::scores;
      y[scores ? i : channel] += value * x[scores ? channel : i];
    }
  }
}

template <Product product, class Element>
HWY_INLINE void entry_product(const CacheEntries& all, const float* x, float* y, int64_t rows,
                              int64_t step) {
  const int64_t whole = all.count / tile_entries * tile_entries;
  const int64_t x_step = product == Product::scores ? all.width : step;
  const int64_t y_step = product == Product::scores ? step : all.width;
  for (int64_t row = 0; row < rows;) {
    // Four queries are better done as two pairs.
    const int64_t queries = rows - row == 4 ? 2 : smaller(rows - row, tile_queries);
    const auto tiles = queries == 3   ? entry_tiles<product, Element, 3, tile_entries>
                       : queries == 2 ? entry_tiles<product, Element, 2, tile_entries>
                                      : entry_tiles<product, Element, 1, tile_entries>;
    tiles(all, 0, whole, x, y, step);
    for (const int64_t end = row + queries; row < end; ++row, x += x_step, y += y_step) {
      entry_tiles<product, Element, 1, 1>(all, whole, all.count, x, y, step);
      last_channels<product, Element>(all, x, y);
    }
  }
}

template <Product product>
HWY_INLINE void any_entry_product(const CacheEntries& all, const float* x, float* y, int64_t rows,
                                  int64_t step) {
  switch (all.element) {
    case ElementType::i8: return entry_product<product, int8_t>(all, x, y, rows, step);
    case ElementType::f16: return entry_product<product, Half>(all, x, y, rows, step);
    default: return entry_product<product, float>(all, x, y, rows, step);
  }
}

void score_keys(const CacheEntries& entries, const float* x, float* y, int64_t rows, int64_t step) {
  any_entry_product<Product::scores>(entries, x, y, rows, step);
}

void weigh_values(const CacheEntries& entries, const float* x, float* y, int64_t rows,
                  int64_t step) {
  any_entry_product<Product::weighted_sums>(entries, x, y, rows, step);
}

void hadamard(const float* x, float* y, int64_t width) {
  const int64_t order = width & -width;
  const float factor = 1 / __builtin_sqrtf(static_cast<float>(order));
  if (order < lanes) {
    PITH_ROLL
    for (int64_t i = 0; i < width; ++i) y[i] = x[i] * factor;
    for (int64_t gap = 1; gap < order; gap *= 2) {
      PITH_ROLL
      for (int64_t i = 0; i < width; i = (i + gap + 1) & ~gap) {
        const float other = y[i + gap];
        y[i + gap] = y[i] - other;
        y[i] += other;
      }
    }
    return;
  }
  const Int32Vector lane = hn::Iota(int32s, 0);
  for (int64_t i = 0; i < width; i += lanes) {
    Vector value = load(x + i) * splat(factor);
    PITH_UNROLL
    for (int gap = 1; gap < lanes; gap *= 2) {
      const Int32Vector bit = hn::Set(int32s, gap);
      const auto is_second = hn::RebindMask(floats, hn::TestBit(lane, bit));
      const Vector other = hn::TableLookupLanes(value, hn::IndicesFromVec(floats, lane ^ bit));
      value = other + (value ^ hn::IfThenElseZero(is_second, splat(-0.0F)));
    }
    store(value, y + i);
  }
  for (int64_t gap = lanes; gap < order; gap *= 2) {
    for (int64_t i = 0; i < width; i = (i + gap + lanes) & ~gap) {
      const Vector first = load(y + i);
      const Vector second = load(y + i + gap);
      store(first + second, y + i);
      store(first - second, y + i + gap);
    }
  }
}

void round_entry(const float* x, int8_t* y, int64_t width) {
  // The bits of magnitudes are in their order, with NaN last.
  Int32Vector most = hn::Zero(int32s);
  for_each_strip(0, width, [&](auto strip) PITH_INLINE_LAMBDA {
    most = hn::Max(most, hn::BitCast(int32s, magnitude(strip.load(x))));
  });
  const float largest = hn::GetLane(hn::BitCast(floats, hn::MaxOfLanes(int32s, most)));
  const bool is_ordinary = 0x1p-119F < largest && largest < infinity;
  auto bits = __builtin_bit_cast(uint32_t, largest / INT8_MAX);
  // A scale of 12 bits outlasts the errors of widening and rounding again, which so change nothing.
  if (is_ordinary) bits = (bits + 0x800) & ~0xFFFU;
  __builtin_memcpy(y + width, &bits, sizeof bits);
  if (!is_ordinary) {
    __builtin_memset(y, 0, width);
    return;
  }
  const Vector factor = splat(1 / __builtin_bit_cast(float, bits));
  const hn::Rebind<int8_t, decltype(floats)> bytes;
  const auto rounded = [&](Vector value) PITH_INLINE_LAMBDA {
    return hn::DemoteTo(bytes, hn::NearestInt(value * factor));
  };
  int64_t i = 0;
  for (; i + lanes <= width; i += lanes) hn::StoreU(rounded(load(x + i)), bytes, y + i);
  PITH_ROLL
  for (; i < width; ++i) y[i] = hn::GetLane(rounded(splat(x[i])));
}

void widen_entry(const int8_t* x, float* y, int64_t width) {
  const Entry<int8_t> entry = {x};
  const float scale = entry.scale(width);
  int64_t i = 0;
  for (; i + lanes <= width; i += lanes) store(entry.at(i) * splat(scale), y + i);
  PITH_ROLL
  for (; i < width; ++i) y[i] = entry.single(i) * scale;
}

int64_t common_prefix(const uint8_t* a, const uint8_t* b, int64_t count) {
  const hn::ScalableTag<uint8_t> bytes;
  const auto step = static_cast<int64_t>(hn::MaxLanes(bytes));
  int64_t i = 0;
  for (; i + step <= count; i += step) {
    const auto differs = hn::LoadU(bytes, a + i) != hn::LoadU(bytes, b + i);
    if (!hn::AllFalse(bytes, differs)) return i + hn::FindKnownFirstTrue(bytes, differs);
  }
  while (i < count && a[i] == b[i]) ++i;
  return i;
}

}  // namespace pith::runtime::PITH_TARGET
