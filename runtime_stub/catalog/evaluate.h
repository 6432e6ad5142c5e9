// Runs one primitive outside any model, as constant folding and the kernels' tests do.
#pragma once

#include <memory>
#include <span>

#include "runtime_stub/catalog/catalog.h"

namespace pith::runtime {

/// A tensor with the memory that it views.
struct OwnedTensor : Tensor {
  /// Gives it this shape and uninitialized memory.
  Status allocate(const Shape& sizes);

  std::shared_ptr<void> memory;
};

/// `results` has an entry for each of the operator's. A container operator's come with their
/// element type and container already set.
Status evaluate(Op op, const Attributes& attributes, std::span<const Tensor* const> inputs,
                std::span<OwnedTensor> results, CpuFeatures cpu = {});

}  // namespace pith::runtime
