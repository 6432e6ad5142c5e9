// Convolution with 3 by 3 taps by Winograd's method, which needs a quarter of the products.
//
// Patches of the input and the weights are transformed to 36 points, where each point is a GEMM
// over the channels. The weights are transformed a piece at a time in scratch memory, so the file
// keeps its one encoding, and memory delivers 9 values for each of them instead of 36.
// The method alone is not accurate on every input: winograd_guard.h says where.
#pragma once

#include <array>
#include <cstdint>

#include "runtime_stub/kernels/conv/window.h"

namespace pith::runtime {

/// With fewer outputs, transforming the weights takes much of the time.
inline constexpr int64_t least_winograd_positions = 400;

/// The most that are worked on at once.
inline constexpr int64_t most_patches = 32;

bool winograd_applies(const Operands& node);
/// Where it applies, returns whether it saves more at these sizes than its transforms cost.
bool winograd_pays(Math math, const Window& window, int64_t inputs, int64_t outputs);

template <class T>
class Winograd {
 public:
  Winograd(KernelContext& context, const Window& window, const Tensor& x, const Matrix& weights,
           const Epilogue<T>& epilogue);

  Status run();

 private:
  /// Some points, as a bit for each, and the patches that need their products, as a GEMM's rows.
  struct PointGroup {
    uint64_t points;
    int64_t rows;
    std::array<const T*, most_patches> inputs;
    std::array<int64_t, most_patches> outputs;
  };

  /// The patches whose inputs a worker has transformed.
  struct alignas(64) Block {
    Interval patches;
    std::array<Patch, most_patches> outputs;
    std::array<PointGroup, 4> groups;
  };

  void start_block(Interval patches, size_t worker, Block& block) const;
  Patch input_patch(int64_t index) const;
  Patch output_patch(int64_t index) const;

  FilterTaps<T> read_taps(Interval panels, Interval depth, size_t worker) const;
  void transform_filters(const FilterTaps<T>& filters, Interval panels, Interval depth,
                         size_t worker) const;
  void multiply(const PointGroup& group, const FilterTaps<T>& filters, Interval panels,
                Interval depth, size_t worker) const;
  void transform_outputs(const Block& block, Interval panels, size_t worker) const;

  KernelContext& context_;
  const WindowAxis& batch_;
  const WindowAxis& down_;
  const WindowAxis& across_;
  const T* x_;
  T* zeros_ = nullptr;
  const Matrix& weights_;
  Epilogue<T> epilogue_;
  int64_t channels_;
  /// The steps between the patches and between the points of `inputs_`.
  int64_t input_row_;
  int64_t input_step_ = 0;
  /// The same two for `sums_`.
  int64_t sum_row_ = 0;
  int64_t sum_step_ = 0;
  /// [point, patch, channel]
  PerWorker<T> inputs_;
  PerWorker<T> sums_;
  /// [point, panel, channel of the input, row of the panel]
  PerWorker<T> transformed_;
  /// [panel, tap, channel of the input, row of the panel], where the weights are not panels of T.
  PerWorker<T> widened_;
};

}  // namespace pith::runtime
