// Multiplies rows of inputs by weights with very few channels, as a last layer that makes a mask,
// an image or sound has. A panel would be mostly padding, so vectors run along the summed axis.
#pragma once

#include <cstdint>

#include "runtime_stub/kernels/neural/multiplier.h"

namespace pith::runtime {

class ThinMultiplier {
 public:
  static constexpr int64_t most_channels = 4;

  static bool pays(const Matrix& weights, int64_t segment_length) {
    // Each of at least four lanes sums its own part of the columns.
    return weights.rows <= most_channels && segment_length >= 8 * weights.rows &&
           weights.columns <= 4 * longest_chain;
  }

  explicit ThinMultiplier(KernelContext& context) : context_(context) {}

  /// For blocks of up to this many segments.
  Status prepare(const Matrix& weights, int64_t segments);

  /// For all channels, on the calling thread.
  void multiply(const RowBlock& block, const Epilogue& epilogue, size_t worker) const;

 private:
  KernelContext& context_;
  /// Row by row.
  Matrix weights_;
  PerWorker<Stretch> stretches_;
};

}  // namespace pith::runtime
