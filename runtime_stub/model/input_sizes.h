// What a model needs of its inputs' sizes: ranges, equal axes, and the graph's own demands.
#pragma once

#include <span>

#include "runtime_stub/base/size.h"
#include "runtime_stub/model/model.h"

namespace pith::runtime {

/// Whether a tensor has the port's element type, rank and fixed sizes.
bool fits(const Model::Port& port, ElementType element, const Shape& shape);

/// Takes a shape that fits for each input. A failure names the input, and sizes that would work.
Status check_input_sizes(const Model& model, std::span<const Shape> shapes);

/// Runs a demand's or a state's program. False if it is malformed.
bool run_on_inputs(std::span<const int64_t> program, std::span<const Shape> shapes, Sizes& values);

/// A demand that cannot be worked out is left to the run.
bool is_met(const Model::Demand& demand, std::span<const Shape> shapes);

/// Whether two axes of inputs are one, or have one name.
bool are_namesakes(const Model& model, Model::InputAxis a, Model::InputAxis b);

/// In the order of first use.
std::vector<Model::InputAxis> axes_read_by(const Model::Demand& demand,
                                           std::span<const Shape> shapes);

}  // namespace pith::runtime
