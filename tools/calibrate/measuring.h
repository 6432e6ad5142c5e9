// Measures all that 8-bit activations need, in two passes over the samples.
//
// The first pass takes each channel's extremes and moments, from which come the factors that even
// out the channels. The second takes histograms of the tensors so scaled, for their ranges.
#pragma once

#include <map>
#include <string>

#include "tools/calibrate/integer_trials.h"

namespace pith::calibrate {

/// What a tensor means for speed and accuracy.
struct Usage {
  /// How many elements all samples together gave it.
  double elements = 0;
  /// The variance of its rounding error, over its own mean square.
  double noise = 0;
};

struct Measurements {
  std::map<std::string, Measurement> tensors;
  std::map<std::string, Usage> usages;
};

Measurements measure_tensors(const IntegerTrials& trials, const ShowProgress& show);

}  // namespace pith::calibrate
