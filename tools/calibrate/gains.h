// Estimates how much noise in each channel of each tensor harms the outputs.
//
// One backward sweep carries the gains through the squares of the weights, as if all errors were
// independent. That is rough over many layers, and good enough to weigh neighbours.
#pragma once

#include <unordered_map>
#include <vector>

#include "optimizer/ir/graph.h"
#include "tools/calibrate/statistics.h"

namespace pith::calibrate {

class Gains {
 public:
  /// Returns null for a value that has no range.
  using StatisticsOf = FunctionRef<const ChannelStatistics*(const Value&)>;

  Gains(const Module& module, StatisticsOf statistics_of);

  /// Returns the outputs' squared error for noise of variance 1 in each channel. The value must
  /// have statistics.
  const std::vector<double>& of(const Value& value) const { return channels_.at(&value); }
  /// Does the same for a product's sums. It is empty if its result has no statistics.
  std::vector<double> of_sums(const Node& product) const;

 private:
  void visit(const Node& node, StatisticsOf statistics_of);
  /// Returns nothing where the channels cannot be followed.
  std::vector<double> through(const Node& node, size_t operand, StatisticsOf statistics_of) const;

  std::unordered_map<const Value*, std::vector<double>> channels_;
  /// For the other values, the error for noise as strong as the value itself.
  std::unordered_map<const Value*, double> wholes_;
};

}  // namespace pith::calibrate
