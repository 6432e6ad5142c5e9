// Runs a module through the writer and the runtime, to compare a graph with its rewritten form.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// A tensor for each input that has no default. `sizes` fixes symbols by name.
std::vector<std::optional<Constant>> seeded_inputs(
    const Module& module, uint32_t seed, const std::map<std::string, int64_t>& sizes = {});

struct Execution {
  /// The items of each output: one for a tensor.
  std::vector<std::vector<Constant>> outputs;
  /// Empty on success.
  std::string error;
};

Execution execute(const Module& module, const std::vector<std::optional<Constant>>& inputs);
/// Runs what its file is read back as.
Execution execute_read_back(const Module& module,
                            const std::vector<std::optional<Constant>>& inputs);

/// Types, shapes, integers and the places of NaN and Inf must match, and other floats within
/// `tolerance` of their tensor's largest magnitude. At 0, so must the signs of zeros.
testing::AssertionResult agree(const Execution& actual, const Execution& expected,
                               double tolerance);

}  // namespace pith
