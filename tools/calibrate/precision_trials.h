// Converts a model in memory with some choice of precisions, and measures what that loses.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "converter/convert.h"
#include "tools/verify/judging/output_facts.h"
#include "tools/verify/source/source_model.h"

namespace pith::calibrate {

class PrecisionTrials {
 public:
  /// The rounded values of each of `tensors`, or null to leave one as it is.
  using Roundings = std::vector<const Constant*>;

  struct Loss {
    /// The outputs' mean squared error, relative to their values. Where some outputs are logits
    /// or probabilities, only those count.
    double energy = 0;
    double worst_cosine = 1;
  };

  PrecisionTrials(const std::filesystem::path& source, const ConvertOptions& options,
                  std::span<const std::filesystem::path> samples);

  const std::vector<WeightTensor>& tensors() const { return tensors_; }
  Loss loss(const Roundings& roundings) const;
  uint64_t file_bytes(const Roundings& roundings, const ConvertOptions& recorded) const;

 private:
  std::unique_ptr<Module> rounded(const Roundings& roundings) const;

  verify::SourceModel model_;
  std::vector<WeightTensor> tensors_;
  std::map<std::string, verify::OutputFacts> judged_;
  /// Each sample's inputs, and its outputs without any rounding.
  std::vector<std::pair<NamedValues, NamedValues>> samples_;
};

}  // namespace pith::calibrate
