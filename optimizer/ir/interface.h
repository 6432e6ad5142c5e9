// A module as its caller sees it: the types of its ports, and what it needs of its inputs' sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

// These return the body's own types, except that a growing state has its axes back in order.
Type input_type(const Module& module, size_t index);
Type output_type(const Module& module, size_t index);

/// Returns a program that works these sizes out from the inputs' shapes, if they follow from those.
std::optional<std::vector<int64_t>> program_over_inputs(const Module& module,
                                                        std::span<const Size> sizes);

/// A requirement on the inputs' sizes, as the table `Demand` of pith.fbs stores it.
struct ShapeConstraint {
  std::vector<int64_t> program;
  std::string origin;
};

/// Returns the module's own demands, and then those of the nodes that run every time.
std::vector<ShapeConstraint> find_constraints(const Module& module);

}  // namespace pith
