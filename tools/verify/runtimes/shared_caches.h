// KV caches that ONNX Runtime only updates where they lie, as it does SparseAttention's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/verify/runtimes/runner.h"

namespace pith::verify {

/// An input and an output that must be one buffer.
struct SharedCache {
  std::string past;
  std::string present;
  /// These values say how many rows it needs, and how many each batch entry fills.
  std::string length;
  std::string filled;
};

std::vector<SharedCache> shared_caches(const Submodel& model);

/// Returns a runner for ONNX Runtime, which first pads each such cache that is too short.
/// It refuses a batch with padding, for which that operator's kernel reads the wrong scores.
std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model);

}  // namespace pith::verify
