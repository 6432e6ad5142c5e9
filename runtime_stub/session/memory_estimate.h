// What a run will need, worked out from its inputs' shapes alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime_stub/model/model.h"

namespace pith::runtime {

struct MemoryEstimate {
  /// The arena and the most that lives outside it at once, outputs and state included. Inputs,
  /// weights and the kernels' scratch memory are not counted.
  uint64_t working_bytes = 0;
  /// Is false where planning stopped at control flow or at sizes that depend on data. The bytes are
  /// then a lower bound, and there are no output shapes.
  bool complete = false;
  std::vector<Shape> output_shapes;
};

/// Takes a shape for each input. Runs only the kernels that compute sizes from shapes.
Status estimate_memory(const LoadedModel& model, std::span<const Shape> input_shapes,
                       MemoryEstimate& estimate);

}  // namespace pith::runtime
