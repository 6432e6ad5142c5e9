// Measures all that 8-bit activations need, in two passes over the samples.
//
// The first is the survey. The second takes histograms of the tensors as that has scaled them, for
// their ranges, and the means and directions that the weights' rounding is to respect.
#pragma once

#include <map>
#include <string>

#include "tools/calibrate/integer_trials.h"

namespace pith::calibrate {

/// What 8 bits mean for a product's speed and accuracy.
struct ProductUsage {
  /// The time that it loses in a wider type, in multiply-adds on all samples.
  double work;
  /// The variances of its tensors' rounding errors, over their mean squares.
  double noise;
};

struct Measurements {
  std::map<std::string, Measurement> tensors;
  /// These are by the names of nodes.
  std::map<std::string, ProductUsage> products;
  /// As in the `Survey`.
  std::string spoiling_sample;
};

Measurements measure_tensors(const IntegerTrials& trials, const ShowProgress& show);

}  // namespace pith::calibrate
