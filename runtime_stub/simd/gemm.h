// GEMM by tiles where the weights are in panels, and GEMV where they are plain.
#pragma once

#include "runtime_stub/simd/epilogue.h"
#include "runtime_stub/simd/tiles.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int64_t most_tile_channels = most_tile_panels * panel_rows;
inline constexpr int64_t cache_line = 64;

/// Runs a tile of which only the channels from `first` up to `last` may be touched. Its sums
/// start as a whole tile's do, so that equal channels give equal bits wherever they lie.
inline void multiply_partial(TileFunction tile, const PanelGemm& product, const TileJob job,
                             int64_t rows, int64_t first, int64_t last) {
  constexpr int64_t step = most_tile_channels;
  static constexpr int64_t outputs[] = {0,        step,     2 * step, 3 * step,
                                        4 * step, 5 * step, 6 * step, 7 * step};
  alignas(64) float sums[most_tile_rows * step];
  for (int64_t r = 0; r < (job.resumes ? rows : 1); ++r) {
    float* row = sums + outputs[r];
    const float* start = job.resumes ? job.result + job.outputs[r] : job.bias;
    for (int64_t i = 0; i < panel_rows; i += lanes) {
      store(splat(0), row + i);
      store(splat(0), row + (last - 1) / panel_rows * panel_rows + i);
    }
    for_each_strip(first, last, [&](auto strip) { strip.store(strip.load(start), row); });
  }
  tile(product, {job.row, job.panel, sums, sums, nullptr, outputs, job.resumes, -infinity, infinity,
                 job.fetch, job.fetch_step});
  for_each_strip(first, last, [&](auto strip) {
    for (int64_t r = 0; r < rows; ++r) {
      Vector sum = load(sums + outputs[r] + strip.index);
      if (job.residual != nullptr) sum = sum + strip.load(job.residual + job.outputs[r]);
      strip.store(clamp_sum(sum, job.low, job.high), job.result + job.outputs[r]);
    }
  });
}

/// Cuts a count into as few shares as have at most `most` items. They differ by one at most.
struct EvenSplit {
  EvenSplit(int64_t count, int64_t most)
      : shares(count <= most ? 1 : (count + most - 1) / most),
        least(shares == 1 ? count : count / shares),
        longer(count - shares * least) {}

  int64_t operator[](int64_t share) const { return least + (share < longer ? 1 : 0); }

  int64_t shares;
  int64_t least;
  int64_t longer;
};

/// Shares out the fetching of upcoming weights: each tile takes the next piece of the next panel.
class Fetcher {
 public:
  Fetcher(const PanelGemm& product, int64_t columns, int64_t tiles) : upcoming_(product.upcoming) {
    if (upcoming_.panels == 0) {
      upcoming_.address = reinterpret_cast<uintptr_t>(&product);
      return;
    }
    const int64_t steps = larger(tiles / upcoming_.panels * columns, larger(columns, 1));
    step_ = smaller((upcoming_.bytes + steps - 1) / steps, cache_line);
    piece_ = step_ * columns;
  }

  void assign(TileJob& job) {
    const bool done = offset_ >= upcoming_.bytes;
    job.fetch = upcoming_.address + (done ? 0 : panel_ * upcoming_.panel_step + offset_);
    job.fetch_step = done ? 0 : step_;
    if (++panel_ < upcoming_.panels) return;
    panel_ = 0;
    offset_ += piece_;
  }

 private:
  Upcoming upcoming_;
  int64_t step_ = 0;
  int64_t piece_ = 0;
  int64_t panel_ = 0;
  int64_t offset_ = 0;
};

/// Has a tile's part of a tensor fetched while the tile sums, instead of at its end.
inline void fetch_tile(const float* tensor, const int64_t* outputs, int64_t rows, int64_t panels) {
  for (int64_t r = 0; r < rows; ++r) {
    const auto row = reinterpret_cast<uintptr_t>(tensor + outputs[r]);
    for (int64_t panel = 0; panel < panels; ++panel) prefetch(row + panel * cache_line);
  }
}

HWY_NOINLINE inline void gemm_by_tiles(const TileTable& tiles, const PanelGemm& product) {
  alignas(64) static constexpr float no_bias[most_tile_channels] = {};
  const Epilogue& epilogue = product.epilogue;
  const SplitActivation activation(epilogue.activation);
  const int64_t origin = product.first_channel / panel_rows * panel_rows;
  const EvenSplit panels((product.last_channel - origin + panel_rows - 1) / panel_rows,
                         tile_panels(smaller(product.rows, smaller(6, most_tile_rows))));
  const EvenSplit rows(product.rows,
                       smaller(most_tile_rows, sum_registers / (panels[0] * panel_vectors)));
  int64_t columns = 0;
  for (int64_t i = 0; i < product.k_range_count; ++i) columns += product.k_ranges[i].length;
  Fetcher fetcher(product, columns, rows.shares * panels.shares);
  // Shorter tiles end too soon for that to pay.
  const bool fetches_ends = columns > 100 && product.rows > 2;

  TileJob job{.resumes = product.resumes, .low = activation.low, .high = activation.high};
  for (int64_t down = 0; down < rows.shares; job.row += rows[down++]) {
    job.outputs = product.outputs + job.row;
    job.panel = 0;
    for (int64_t across = 0; across < panels.shares; job.panel += panels[across++]) {
      const int64_t channel = origin + job.panel * panel_rows;
      job.result = epilogue.result + channel;
      job.bias = epilogue.bias != nullptr ? epilogue.bias + channel : no_bias;
      job.residual = epilogue.residual != nullptr ? epilogue.residual + channel : nullptr;
      fetcher.assign(job);
      if (fetches_ends) {
        fetch_tile(job.result, job.outputs, rows[down], panels[across]);
        if (job.residual != nullptr)
          fetch_tile(job.residual, job.outputs, rows[down], panels[across]);
      }
      const TileFunction tile = tiles.functions[rows[down] - 1][panels[across] - 1];
      const int64_t first = larger(product.first_channel - channel, 0);
      const int64_t last = smaller(product.last_channel - channel, panels[across] * panel_rows);
      if (last - first == panels[across] * panel_rows) {
        tile(product, job);
      } else {
        multiply_partial(tile, product, job, rows[down], first, last);
      }
    }
    if (activation.has_rest) {
      float* result = epilogue.result + product.first_channel;
      activate_rows(epilogue.activation, {result, result, job.outputs, rows[down],
                                          product.last_channel - product.first_channel});
    }
  }
}

void gemm(const PanelGemm& product) { gemm_by_tiles(tiles_for<float, most_tile_rows>, product); }

void gemv_half(const PanelGemm& product) {
  const bool is_f16 = product.storage == ElementType::f16;
  gemm_by_tiles(is_f16 ? tiles_for<hwy::float16_t, 1> : tiles_for<hwy::bfloat16_t, 1>, product);
}

template <int rows>
HWY_INLINE void skinny_gemm_rows(const KRange* k_ranges, int64_t count, int64_t weight_offset,
                                 int64_t row, float* y) {
  Vector sums[rows];
  PITH_UNROLL
  for (Vector& sum : sums) sum = splat(0);
  for (const KRange* k_range = k_ranges; k_range != k_ranges + count; ++k_range) {
    for_each_strip(0, k_range->length, [&](auto strip) PITH_INLINE_LAMBDA {
      const Vector weights =
          strip.load(static_cast<const float*>(k_range->weights) + weight_offset);
      PITH_UNROLL
      for (int r = 0; r < rows; ++r) {
        sums[r] =
            hn::MulAdd(strip.load(k_range->inputs[row + r] + k_range->offset), weights, sums[r]);
      }
    });
  }
  PITH_UNROLL
  for (int r = 0; r < rows; ++r) y[row + r] = hn::ReduceSum(floats, sums[r]);
}

void skinny_gemm(const KRange* k_ranges, int64_t count, int64_t weight_offset, float* y,
                 int64_t rows) {
  int64_t row = 0;
  for (; row + 6 <= rows; row += 6) skinny_gemm_rows<6>(k_ranges, count, weight_offset, row, y);
  for (; row < rows; ++row) skinny_gemm_rows<1>(k_ranges, count, weight_offset, row, y);
}

// These two cut a plain matrix's rows into bands, and take a row from each band at a time. Memory
// delivers more to several streams than to one.
inline constexpr int bands = 8;

template <int rows>
HWY_INLINE void gemv_rows(const float* x, const float* matrix, int64_t row_step, int64_t length,
                          float* y, int64_t band) {
  Vector sums[rows];
  PITH_UNROLL
  for (Vector& sum : sums) sum = splat(0);
  for_each_strip(0, length, [&](auto strip) PITH_INLINE_LAMBDA {
    const Vector input = strip.load(x);
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) {
      sums[r] = hn::MulAdd(input, strip.load(matrix + r * band * row_step), sums[r]);
    }
  });
  PITH_UNROLL
  for (int r = 0; r < rows; ++r) y[r * band] = hn::ReduceSum(floats, sums[r]);
}

void gemv(const float* x, const float* matrix, int64_t row_step, int64_t length, float* y,
          int64_t rows) {
  const int64_t band = rows / bands;
  for (int64_t row = 0; row < band; ++row) {
    gemv_rows<bands>(x, matrix + row * row_step, row_step, length, y + row, band);
  }
  for (int64_t row = band * bands; row < rows; ++row) {
    gemv_rows<1>(x, matrix + row * row_step, row_step, length, y + row, 0);
  }
}

template <int rows>
HWY_INLINE void gemv_transposed_rows(const float* x, const float* matrix, int64_t row_step,
                                     int64_t length, float* y, int64_t band) {
  Vector factors[rows];
  PITH_UNROLL
  for (int r = 0; r < rows; ++r) factors[r] = splat(x[r * band]);
  for_each_strip(0, length, [&](auto strip) PITH_INLINE_LAMBDA {
    Vector sum = factors[0] * strip.load(matrix);
    PITH_UNROLL
    for (int r = 1; r < rows; ++r) {
      sum = hn::MulAdd(factors[r], strip.load(matrix + r * band * row_step), sum);
    }
    strip.store(strip.load(y) + sum, y);
  });
}

void gemv_transposed(const float* x, const float* matrix, int64_t row_step, int64_t length,
                     float* y, int64_t rows) {
  for_each_strip(0, length, [&](auto strip) { strip.store(splat(0), y); });
  const int64_t band = rows / bands;
  for (int64_t row = 0; row < band; ++row) {
    gemv_transposed_rows<bands>(x + row, matrix + row * row_step, row_step, length, y, band);
  }
  for (int64_t row = band * bands; row < rows; ++row) {
    gemv_transposed_rows<1>(x + row, matrix + row * row_step, row_step, length, y, 0);
  }
}

}  // namespace pith::runtime::PITH_TARGET
