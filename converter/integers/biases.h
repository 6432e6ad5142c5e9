// Fits the bias of an integer product to its rounded weights, and to the integers that hold it.
#pragma once

#include <span>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// Returns the least scale for each row of weights under which the bias fits an int32.
std::vector<float> least_weight_scales(const Node& product, float input_scale);

/// Takes out of the bias what rounding the weights adds on average, given the mean of each input
/// channel, if any. With an `input_scale` above 0 the bias becomes a multiple of the sums' step.
void correct_bias(Node& product, const Constant& exact_weights, std::span<const float> means,
                  float input_scale);

}  // namespace pith
