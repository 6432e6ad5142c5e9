// Converts a model in memory with some choice of half floats, and runs it on the samples.
// Samples are read one at a time, so their number costs no memory.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "converter/convert.h"
#include "tools/calibrate/fidelity.h"
#include "tools/calibrate/statistics.h"

namespace pith::calibrate {

class HalfTrials {
 public:
  /// A copy of the optimized module, rescaled and not yet narrowed. The layers of all drafts are in
  /// one order.
  struct Draft {
    std::unique_ptr<Module> module;
    std::vector<Layer> layers;
  };

  struct LayerRanges {
    Magnitudes result;
    /// They are indexed as the operands are. Only computed half operands have a range.
    std::vector<Magnitudes> operands;
  };

  struct Score {
    /// The worst cosine of any output, or less where its scale is off.
    double cosine = 1;
    /// The outputs' error as a share of what is allowed. The shares of layers roughly add up.
    double excess = 0;
    size_t worst_sample = 0;
  };

  HalfTrials(verify::SourceModel model, const ConvertOptions& options,
             std::span<const std::filesystem::path> samples, double min_cosine);

  size_t sample_count() const { return samples_.size(); }
  Draft draft(const HalfOptions& options) const;

  /// Measures each layer in float32, over all samples.
  std::vector<LayerRanges> ranges(const HalfOptions& options, const ShowProgress& show) const;
  /// Returns how far each layer's result is from float32's on one sample, relative to its norm.
  std::vector<double> errors(const HalfOptions& options, size_t sample) const;

  Score score(const HalfOptions& options, const ShowProgress& show);
  /// Narrows only these layers, and tries one sample.
  Score score_alone(const HalfOptions& options, std::span<const size_t> layers, size_t sample);

 private:
  Score score_of(verify::Runner& runner, size_t sample);

  verify::SourceModel model_;
  verify::DataSets samples_;
  WeightOptions weights_;
  double min_cosine_;
  HalfScope scope_;
  std::optional<Fidelity> fidelity_;
};

}  // namespace pith::calibrate
