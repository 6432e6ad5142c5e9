// The GEMM's inner loop: a tile of rows by panels whose sums stay in registers.
#pragma once

#include <type_traits>

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int panel_vectors = panel_rows / lanes;
/// How many registers a tile's sums may take. The others hold weights and inputs.
inline constexpr int sum_registers = lanes == 1 ? 32 : HWY_TARGET == HWY_AVX2 ? 12 : 24;
/// Beyond 8, the rows' addresses would not fit in registers.
inline constexpr int most_tile_rows = smaller(8, sum_registers / panel_vectors);
inline constexpr int most_tile_panels = panel_vectors == 1 ? 8 : 4;

/// The most panels in a tile of this many rows. A single row waits for memory, which delivers more
/// the more streams are read at once.
constexpr int tile_panels(int64_t rows) {
  if (lanes == 1) return 1;
  return static_cast<int>(
      smaller(rows == 1 ? most_tile_panels : 4, sum_registers / (rows * panel_vectors)));
}

/// One tile of a GEMM.
struct TileJob {
  int64_t row;
  int64_t panel;
  /// These three point to the tile's first channel.
  float* result;
  const float* bias;
  const float* residual;
  const int64_t* outputs;
  bool resumes;
  float low;
  float high;
  /// What to fetch into the cache, and how far that moves with each column.
  uintptr_t fetch;
  int64_t fetch_step;
};

template <int rows, int panels, class Weight>
class Tile {
 public:
  static void multiply(const PanelGemm& product, const TileJob& job) {
    Tile tile;
    tile.start(job);
    for (int64_t i = 0; i < product.k_range_count; ++i) {
      tile.accumulate(product, product.k_ranges[i], job);
    }
    tile.finish(job);
  }

 private:
  static constexpr int vectors = panels * panel_vectors;
  /// Few rows keep memory busy as it is, and a narrow tile has no loads to spare.
  static constexpr bool fetches = rows > 2 && (panels > 2 || panel_vectors > 1);

  template <class Visit>
  HWY_INLINE void for_each_sum(const Visit& visit) {
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) {
      PITH_UNROLL
      for (int v = 0; v < vectors; ++v) visit(sums_[r][v], r, v * lanes);
    }
  }

  HWY_INLINE void change_sums(const auto& function) {
    for_each_sum([&](Vector& sum, int, int64_t) PITH_INLINE_LAMBDA { sum = function(sum); });
  }

  HWY_INLINE static Vector load_weights(const Weight* column, int64_t index) {
    if constexpr (std::is_same_v<Weight, float>) {
      return load(column + index);
    } else {
      return load_widened<Weight>(floats, column, index);
    }
  }

  HWY_INLINE static bool are_all_equal(const float* const* inputs) {
    int r = 1;
    while (r < rows && inputs[r] == inputs[0]) ++r;
    return r == rows;
  }

  HWY_INLINE void start(const TileJob& job) {
    fetch_ = job.fetch;
    if (job.resumes) {
      for_each_sum([&](Vector& sum, int r, int64_t channel)
                       PITH_INLINE_LAMBDA { sum = load(job.result + job.outputs[r] + channel); });
    } else {
      for_each_sum([&](Vector& sum, int, int64_t channel)
                       PITH_INLINE_LAMBDA { sum = load(job.bias + channel); });
    }
  }

  HWY_INLINE void accumulate(const PanelGemm& product, const KRange& k_range, const TileJob& job) {
    const float* const* starts = k_range.inputs + job.row;
    if (HWY_UNLIKELY(*starts == product.zeros) && are_all_equal(starts)) return;

    // x86 has just enough registers for this loop, if its index counts up to zero.
    const float* ends[rows];
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) ends[r] = starts[r] + (k_range.offset + k_range.length);
    const int64_t panel_step = product.panel_step;
    const Weight* column = static_cast<const Weight*>(k_range.weights) + job.panel * panel_step;
    uintptr_t fetch = fetch_;
    for (int64_t k = -k_range.length; k != 0; ++k, column += panel_rows) {
      if (fetches) prefetch(fetch += job.fetch_step);
      for_each_sum([&](Vector& sum, int r, int64_t channel) PITH_INLINE_LAMBDA {
        const int64_t index = channel / panel_rows * panel_step + channel % panel_rows;
        sum = hn::MulAdd(splat(ends[r][k]), load_weights(column, index), sum);
      });
    }
    fetch_ = fetch;
  }

  HWY_INLINE void finish(const TileJob& job) {
    // These are copies, since a vector store may alias anything.
    float* const result = job.result;
    int64_t outputs[rows];
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) outputs[r] = job.outputs[r];

    if (job.residual != nullptr) {
      for_each_sum([&](Vector& sum, int r, int64_t channel) PITH_INLINE_LAMBDA {
        sum = sum + load(job.residual + outputs[r] + channel);
      });
    }
    if (job.low != -infinity) {
      change_sums([&](Vector sum) PITH_INLINE_LAMBDA { return raise_sum(sum, job.low); });
    }
    if (job.high != infinity) {
      change_sums([&](Vector sum) PITH_INLINE_LAMBDA { return lower_sum(sum, job.high); });
    }
    for_each_sum([&](Vector& sum, int r, int64_t channel)
                     PITH_INLINE_LAMBDA { store(sum, result + outputs[r] + channel); });
  }

  Vector sums_[rows][vectors];
  uintptr_t fetch_;
};

using TileFunction = void (*)(const PanelGemm&, const TileJob&);

/// The tile of each size, at [rows - 1][panels - 1].
struct TileTable {
  template <class Weight, int rows, int panels = tile_panels(rows)>
  constexpr TileTable with() {
    functions[rows - 1][panels - 1] = Tile<rows, panels, Weight>::multiply;
    if constexpr (panels > 1) {
      return with<Weight, rows, panels - 1>();
    } else if constexpr (rows > 1) {
      return with<Weight, rows - 1>();
    }
    return *this;
  }

  TileFunction functions[most_tile_rows][most_tile_panels] = {};
};

template <class Weight, int most_rows>
inline constexpr TileTable tiles_for = TileTable().with<Weight, most_rows>();

}  // namespace pith::runtime::PITH_TARGET
