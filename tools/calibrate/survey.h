// The first pass over the samples, which takes each channel's extremes and moments. From those come
// the factors that even out the channels, and the tensors that had better stay floats.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "converter/integers/channel_groups.h"
#include "tools/calibrate/integer_trials.h"
#include "tools/calibrate/statistics.h"
#include "tools/calibrate/tensor_draft.h"

namespace pith::calibrate {

/// All its maps are by the names of tensors.
struct Survey {
  /// A tensor that is another one with its channels scaled.
  struct ScaledCopy {
    std::string name;
    std::string original;
  };

  /// It stays as the optimizer left it, and the groups refer to it.
  TensorDraft graph;
  /// Its ranges are still the extremes before scaling.
  IntegerOptions found = {};
  std::map<std::string, ChannelStatistics> statistics = {};
  /// How much an error in each channel matters once it is scaled, relative to the others.
  std::map<std::string, std::vector<float>> weights = {};
  /// The groups that may be scaled, whether or not they have factors yet.
  std::vector<ChannelGroup> groups = {};
  std::vector<ScaledCopy> copies = {};
  /// The first sample that gave a product a value which is not finite, or the empty text. A mask
  /// of -inf reaches none.
  std::string spoiling_sample = {};
};

Survey survey_channels(const IntegerTrials& trials, Countdown& countdown);

/// Returns a product's multiply-adds on all samples.
double work_of(const Node& product, const Survey& survey);

}  // namespace pith::calibrate
