// Keeps products with many terms from drifting. A float32 sum loses a part of each term once it
// has grown large, so these are made piece by piece, and the pieces are added in double precision.
#pragma once

#include <cstdint>
#include <span>

#include "runtime_stub/kernels/gemm/matrix.h"
#include "runtime_stub/kernels/work.h"

namespace pith::runtime {

class LongSums {
 public:
  /// Writes the sums over a piece of the summed axis, for some of the channels.
  using Piece = FunctionRef<void(Interval depth, Interval channels, const Epilogue& epilogue)>;

  explicit LongSums(KernelContext& context) : context_(context) {}

  Status prepare();

  /// `outputs` has each row's index of channel 0 in the result. A sum that is not long is one
  /// piece, and needs no `prepare`.
  void add_up(std::span<const int64_t> outputs, int64_t depth, Interval channels,
              const Epilogue& epilogue, size_t worker, Piece piece) const;

 private:
  KernelContext& context_;
  PerWorker<double> totals_;
};

}  // namespace pith::runtime
