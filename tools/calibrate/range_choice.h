// Chooses the range of a tensor's bytes by least squared error.
//
// A narrower range has finer steps, and clips more. Samples understate the tails of other inputs,
// so the outermost values count as lying further out than they did.
#pragma once

#include "optimizer/ir/graph.h"
#include "tools/calibrate/statistics.h"

namespace pith::calibrate {

/// What becomes of a tensor's errors.
struct Reading {
  static Reading of(const Value& value);

  /// The attributes of an activation that alone reads it. The errors then count as they come out.
  Attributes activation = {};
  /// Whether its largest values are the answer, as those of logits are, however few they are. Only
  /// what the activation flattens anyway is then clipped.
  bool keeps_peaks = false;
};

/// The histogram may not be empty. See `ChannelStatistics::doubt`.
ValueRange least_error_range(const Histogram& histogram, const Reading& reading, double doubt);

}  // namespace pith::calibrate
