// What a model needs of its inputs' sizes: ranges, equal axes, and shape constraints.
#pragma once

#include <span>

#include "runtime_stub/base/size.h"
#include "runtime_stub/model/model.h"

namespace pith::runtime {

/// Whether a tensor has the port's element type, rank and fixed sizes.
bool fits(const LoadedModel::Port& port, ElementType element, const Shape& shape);

/// Takes a shape that fits for each input. A failure names the input, and sizes that would work.
Status check_input_sizes(const LoadedModel& model, std::span<const Shape> shapes);

/// Runs a constraint's or a state's program. Returns false if it is malformed.
bool run_on_inputs(std::span<const int64_t> program, std::span<const Shape> shapes, Sizes& values);

/// A constraint that cannot be worked out is left to the run.
bool is_met(const LoadedModel::ShapeConstraint& constraint, std::span<const Shape> shapes);

/// Whether two axes of inputs are one, or have one name.
bool are_namesakes(const LoadedModel& model, LoadedModel::InputAxis a, LoadedModel::InputAxis b);

/// Returns them in the order of first use.
std::vector<LoadedModel::InputAxis> axes_read_by(const LoadedModel::ShapeConstraint& constraint,
                                                 std::span<const Shape> shapes);

}  // namespace pith::runtime
