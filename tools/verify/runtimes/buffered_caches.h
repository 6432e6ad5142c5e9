// KV caches that ONNX Runtime treats as buffers, where a converted file treats them as values.
//
// It needs room in them beforehand, which a file makes as it goes. SparseAttention's past and
// present must also be one buffer, and a sliding cache comes back with stale rows behind its
// tokens.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/verify/runtimes/runner.h"

namespace pith::verify {

struct BufferedCache {
  bool is_shared() const { return window == 0; }

  std::string past = {};
  std::string present = {};
  /// The node's operands with each batch entry's length, and with the longest.
  std::string lengths;
  std::string total;
  /// It is 0 for SparseAttention.
  int64_t window = 0;
};

/// Returns those whose past is an input of the model.
std::vector<BufferedCache> buffered_caches(const Submodel& model);

/// Returns a runner for ONNX Runtime that pads such caches with zeros, and clears their stale rows.
std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model);

}  // namespace pith::verify
