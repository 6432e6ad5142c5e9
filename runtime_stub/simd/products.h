// The matrix product's inner loop: a tile of rows by panels whose sums stay in registers.
#pragma once

#include "runtime_stub/simd/rows.h"

namespace pith::runtime::PITH_TARGET {

inline constexpr int panel_vectors = panel_rows / lanes;
/// How many registers a tile's sums may take. The others hold weights and inputs.
inline constexpr int sum_registers = lanes == 1 ? 32 : HWY_TARGET == HWY_AVX2 ? 12 : 24;
inline constexpr int tile_rows = lanes == 1 ? 2 : 6;

/// The most panels in a tile of this many rows.
constexpr int tile_panels(int64_t rows) {
  return lanes == 1 ? 1 : static_cast<int>(smaller(4, sum_registers / (rows * panel_vectors)));
}

/// An activation, as a clamp that is applied in registers and a rest that is applied in memory.
struct SplitActivation {
  explicit SplitActivation(const ActivationParameters& activation) {
    if (activation.function == Activation::relu) {
      low = 0;
    } else if (activation.function == Activation::clamp) {
      low = activation.alpha;
      high = activation.beta;
    } else {
      has_rest = activation.function != Activation::none;
    }
  }

  float low = -infinity;
  float high = infinity;
  bool has_rest = false;
};

/// How a tile's sums start and end. The pointers are to the tile's first channel.
struct TileEnds {
  float* result;
  const int64_t* outputs;
  const float* bias = nullptr;
  const float* residual = nullptr;
  bool resumes = false;
  float low = -infinity;
  float high = infinity;
};

template <int rows, int panels>
class Tile {
 public:
  /// For the rows from `row` on, and the panels from `panel` on.
  static void multiply(const PanelProduct& product, int64_t row, int64_t panel,
                       const TileEnds& ends) {
    Tile tile;
    tile.start(ends);
    for (int64_t i = 0; i < product.stretch_count; ++i) {
      tile.accumulate(product, product.stretches[i], row, panel);
    }
    tile.finish(ends);
  }

 private:
  static constexpr int vectors = panels * panel_vectors;

  template <class Visit>
  HWY_INLINE void for_each_sum(const Visit& visit) {
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) {
      PITH_UNROLL
      for (int v = 0; v < vectors; ++v) visit(sums_[r][v], r, v * lanes);
    }
  }

  HWY_INLINE void start(const TileEnds& ends) {
    if (ends.resumes) {
      for_each_sum([&](Vector& sum, int r, int64_t channel)
                       PITH_INLINE_LAMBDA { sum = load(ends.result + ends.outputs[r] + channel); });
    } else {
      alignas(64) static constexpr float no_bias[4 * panel_rows] = {};
      const float* bias = ends.bias != nullptr ? ends.bias : no_bias;
      for_each_sum([&](Vector& sum, int, int64_t channel)
                       PITH_INLINE_LAMBDA { sum = load(bias + channel); });
    }
  }

  HWY_INLINE void accumulate(const PanelProduct& product, const Stretch& stretch, int64_t row,
                             int64_t panel) {
    const float* inputs[rows];
    bool all_zero = true;
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) {
      inputs[r] = stretch.inputs[row + r];
      all_zero = all_zero && inputs[r] == product.zeros;
    }
    if (all_zero) return;

    const int64_t panel_step = product.panel_step;
    const int64_t column_step = product.column_step;
    const int64_t input_step = product.input_step;
    const float* column = stretch.weights + panel * panel_step;
    const int64_t end = stretch.offset + stretch.length * input_step;
    for (int64_t k = stretch.offset; k != end; k += input_step, column += column_step) {
      Vector weights[vectors];
      PITH_UNROLL
      for (int v = 0; v < vectors; ++v) {
        weights[v] = load(column + v / panel_vectors * panel_step + v % panel_vectors * lanes);
      }
      for_each_sum([&](Vector& sum, int r, int64_t channel) PITH_INLINE_LAMBDA {
        sum = hn::MulAdd(splat(inputs[r][k]), weights[channel / lanes], sum);
      });
    }
  }

  HWY_INLINE void finish(const TileEnds& ends) {
    // Copies, since a vector store may alias anything.
    const TileEnds own = ends;
    int64_t outputs[rows];
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) outputs[r] = own.outputs[r];

    if (own.residual != nullptr) {
      for_each_sum([&](Vector& sum, int r, int64_t channel) PITH_INLINE_LAMBDA {
        sum = sum + load(own.residual + outputs[r] + channel);
      });
    }
    for_each_sum([&](Vector& sum, int r, int64_t channel) PITH_INLINE_LAMBDA {
      store(clamp(sum, own.low, own.high), own.result + outputs[r] + channel);
    });
  }

  Vector sums_[rows][vectors];
};

using TileFunction = void (*)(const PanelProduct&, int64_t, int64_t, const TileEnds&);

/// The tile of each size, at [rows - 1][panels - 1].
struct TileTable {
  template <int rows = tile_rows, int panels = tile_panels(rows)>
  constexpr void fill() {
    functions[rows - 1][panels - 1] = Tile<rows, panels>::multiply;
    if constexpr (panels > 1) {
      fill<rows, panels - 1>();
    } else if constexpr (rows > 1) {
      fill<rows - 1>();
    }
  }
  constexpr TileTable() { fill(); }

  TileFunction functions[tile_rows][4] = {};
};
inline constexpr TileTable tiles;

/// For a tile of which only the channels from `first` up to `last` may be touched. Its sums
/// start as a whole tile's do, so that equal channels give equal bits wherever they lie.
inline void multiply_partial(TileFunction tile, const PanelProduct& product, int64_t row,
                             int64_t rows, int64_t panel, const TileEnds& ends, int64_t first,
                             int64_t last) {
  static constexpr int64_t outputs[] = {0, 64, 128, 192, 256, 320};
  alignas(64) float sums[tile_rows * 64];
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t i = 0; i < 64; i += lanes) store(splat(0), sums + outputs[r] + i);
    const float* start = ends.resumes ? ends.result + ends.outputs[r] : ends.bias;
    if (start == nullptr) continue;
    for_each_part(first, last, [&](auto part) { part.store(part.load(start), sums + outputs[r]); });
  }
  tile(product, row, panel, {.result = sums, .outputs = outputs, .resumes = true});
  for (int64_t r = 0; r < rows; ++r) {
    float* result = ends.result + ends.outputs[r];
    for_each_part(first, last, [&](auto part) {
      Vector sum = part.load(sums + outputs[r]);
      if (ends.residual != nullptr) sum = sum + part.load(ends.residual + ends.outputs[r]);
      part.store(clamp(sum, ends.low, ends.high), result);
    });
  }
}

/// How many of the items that are left to take, so that the last helping is not a sliver.
constexpr int64_t helping(int64_t left, int64_t most) {
  return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

inline void multiply(const PanelProduct& product) {
  const Epilogue& epilogue = product.epilogue;
  const SplitActivation activation(epilogue.activation);
  const int64_t origin = product.first_channel / panel_rows * panel_rows;
  const int64_t all_panels = (product.last_channel - origin + panel_rows - 1) / panel_rows;
  for (int64_t row = 0, rows = 0; row < product.rows; row += rows) {
    rows = helping(product.rows - row, tile_rows);
    for (int64_t panel = 0, panels = 0; panel < all_panels; panel += panels) {
      panels = helping(all_panels - panel, tile_panels(rows));
      const int64_t channel = origin + panel * panel_rows;
      const TileEnds ends{epilogue.result + channel,
                          product.outputs + row,
                          epilogue.bias != nullptr ? epilogue.bias + channel : nullptr,
                          epilogue.residual != nullptr ? epilogue.residual + channel : nullptr,
                          product.resumes,
                          activation.low,
                          activation.high};
      const TileFunction tile = tiles.functions[rows - 1][panels - 1];
      const int64_t first = larger(product.first_channel - channel, 0);
      const int64_t last = smaller(product.last_channel - channel, panels * panel_rows);
      if (last - first == panels * panel_rows) {
        tile(product, row, panel, ends);
      } else {
        multiply_partial(tile, product, row, rows, panel, ends, first, last);
      }
    }
    for (int64_t r = row; activation.has_rest && r < row + rows; ++r) {
      float* result = epilogue.result + product.outputs[r] + product.first_channel;
      activate(epilogue.activation, result, result, product.last_channel - product.first_channel);
    }
  }
}

template <int rows>
HWY_INLINE void dot_rows(const float* x, const float* matrix, int64_t row_step, int64_t length,
                         float* y) {
  Vector sums[rows];
  PITH_UNROLL
  for (Vector& sum : sums) sum = splat(0);
  for_each_part(0, length, [&](auto part) PITH_INLINE_LAMBDA {
    const Vector input = part.load(x);
    PITH_UNROLL
    for (int r = 0; r < rows; ++r) {
      sums[r] = hn::MulAdd(input, part.load(matrix + r * row_step), sums[r]);
    }
  });
  PITH_UNROLL
  for (int r = 0; r < rows; ++r) y[r] = hn::ReduceSum(floats, sums[r]);
}

inline void dots(const float* x, const float* matrix, int64_t row_step, int64_t length, float* y,
                 int64_t rows) {
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4)
    dot_rows<4>(x, matrix + row * row_step, row_step, length, y + row);
  for (; row < rows; ++row) dot_rows<1>(x, matrix + row * row_step, row_step, length, y + row);
}

}  // namespace pith::runtime::PITH_TARGET
