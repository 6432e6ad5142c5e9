// The rows of the table of rules that keep bytes as bytes, by family.
#pragma once

#include <vector>

#include "optimizer/decompose/match.h"

namespace pith::bytes {

std::vector<Rule> movement_rules();
std::vector<Rule> arithmetic_rules();
std::vector<Rule> product_rules();

/// Whether the node `rearranges`, or resizes without interpolating.
bool only_picks(const Node& node);

/// Gives each quantized_dense and quantized_conv the sums that a run would work out.
void store_weight_sums(const Module& module);

}  // namespace pith::bytes
