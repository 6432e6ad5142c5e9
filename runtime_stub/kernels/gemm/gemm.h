// GEMM: multiplies rows of inputs by the rows of a weight matrix, which are the result's channels.
//
// A block of input rows meets four panels of weights at a time, over as many columns as stay in
// the cache. Inputs and results are of a type T, float or Half, and panels of T are read where they
// lie. Any other weights are first made into such panels, one piece at a time. Inputs are never
// copied: each row is read through a pointer. While one piece is multiplied, the next is fetched
// into the cache.
#pragma once

#include <cstdint>
#include <span>

#include "runtime_stub/kernels/gemm/matrix.h"
#include "runtime_stub/kernels/work.h"

namespace pith::runtime {

/// These are enough rows to pay for fetching the weights, and a multiple of every target's tile.
inline constexpr int64_t most_block_rows = 192;
inline constexpr int64_t group_panels = 4;
inline constexpr int64_t group_channels = group_panels * panel_rows;

/// A block of input rows, each made of sections that may lie anywhere.
template <class T>
struct RowBlock {
  struct Section {
    /// A pointer for each row.
    const T* const* inputs;
    /// The column of the weights that its first input meets.
    int64_t column;
  };

  int64_t rows = 0;
  std::span<const Section> sections;
  int64_t section_length = 0;
  /// Each row's index of channel 0 in the result.
  const int64_t* outputs = nullptr;
  /// This is added to every pointer to inputs.
  int64_t offset = 0;
  /// What sections that are all zero point to, if any are.
  const T* zeros = nullptr;
  /// The inputs of the next block, if they lie together.
  Upcoming next = {};
};

/// Writes a block's pointers or indices where they are `step` apart. It is unrolled by hand, since
/// the kernels around it are compiled for size.
template <class T>
void fill_steps(T* values, int64_t count, T first, int64_t step) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const T next = first + i * step;
    values[i] = next;
    values[i + 1] = next + step;
    values[i + 2] = next + 2 * step;
    values[i + 3] = next + 3 * step;
  }
  for (; i < count; ++i) values[i] = first + i * step;
}

/// Several GEMMs of the same sizes, to be cut into tasks.
struct GemmWork {
  using Task = FunctionRef<void(int64_t product, Interval rows, Interval channels, size_t worker)>;

  void run(KernelContext& context, Task task) const;

  int64_t products = 1;
  int64_t rows = 0;
  Interval channels;
  /// The length of the summed axis.
  int64_t depth = 0;
  /// The most rows in one task.
  int64_t block_rows = most_block_rows;
  /// Other tasks than the last get a multiple of this, if they can.
  int64_t tile_rows = 6;
};

template <class T>
class Gemm {
 public:
  explicit Gemm(KernelContext& context) : context_(context) {}

  /// Call this first, with the weights to come, or others of their kind and as many columns.
  Status prepare(const Matrix& weights);

  /// Runs on the calling thread. The result must not overlap the inputs or the residual.
  void multiply(const RowBlock<T>& block, const Matrix& weights, Interval channels,
                const Epilogue<T>& epilogue, size_t worker) const;

  /// Multiplies some rows of a plain matrix of T with dense rows, which may have fewer columns than
  /// the weights. A row of the result has an element for each row of the weights.
  void multiply(const Matrix& x, Interval rows, const Matrix& weights, Interval channels,
                const Epilogue<T>& epilogue, size_t worker) const;

  /// Multiplies all rows, on all workers.
  void multiply_all(const Matrix& x, const Matrix& weights, Interval channels,
                    const Epilogue<T>& epilogue) const;

  /// Writes the sums over a piece of the summed axis, for some of the channels.
  using Piece = FunctionRef<void(Interval depth, Interval channels, const Epilogue<T>& epilogue)>;

  /// A sum loses a part of each term once it has grown large, so this makes a long one
  /// piece by piece, and adds the pieces in double precision. `outputs` is as in `RowBlock`.
  void sum_by_pieces(std::span<const int64_t> outputs, int64_t depth, Interval channels,
                     const Epilogue<T>& epilogue, size_t worker, Piece piece) const;

 private:
  // `depth` counts along the block's sections.
  void multiply_piece(const RowBlock<T>& block, const Matrix& weights, Interval depth,
                      Interval channels, const Epilogue<T>& epilogue, size_t worker) const;
  void multiply_panels(const RowBlock<T>& block, const Matrix& weights, Interval depth,
                       Interval channels, const Epilogue<T>& epilogue, size_t worker) const;

  KernelContext& context_;
  PerWorker<double> totals_;
  PerWorker<T> panels_;
  int64_t panel_columns_ = 0;
};

}  // namespace pith::runtime
