// Watches what the columns of a weight tensor are multiplied by, and sums its Gram matrices.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "converter/weights/compensated_rounding.h"
#include "converter/weights/compress.h"
#include "tools/calibrate/probes.h"

namespace pith::calibrate {

class LayerInputs {
 public:
  /// Tensors with equal ones meet the same rows. It is empty for a tensor that multiplies nothing.
  using Identity = std::vector<size_t>;
  static Identity identity_of(const WeightTask& task);
  /// Returns about how much memory the sums for a tensor take.
  static uint64_t bytes_for(const WeightTensor& tensor);

  /// Adds probes to the tensor's module, which is to run on so many samples.
  LayerInputs(const WeightTask& task, size_t samples, Probes& probes);
  LayerInputs(const LayerInputs&) = delete;

  /// Returns an entry for each group of a convolution, or else one. It returns none if the samples
  /// have shown nothing. Call it once, after the last run.
  std::vector<GroupFeedback> feedback();

 private:
  struct Convolution;

  void add_rows(const TensorView& x);
  void add_patches(const Convolution& convolution, const TensorView& x);
  void add(int64_t group, std::span<const float> row);
  void settle(int64_t least_rows);

  int64_t columns_;
  /// A patch is summed channel by channel, so that a span has all of a channel's taps.
  int64_t taps_;
  bool is_centred_;
  Feedback::Prior prior_;
  /// How many of a convolution's positions one run contributes.
  int64_t most_patches_;
  /// Each group has a matrix for each span of the columns.
  std::vector<std::vector<GramMatrix>> groups_;
};

}  // namespace pith::calibrate
