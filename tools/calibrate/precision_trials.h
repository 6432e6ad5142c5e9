// Converts a model in memory with some choice of precisions.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "converter/convert.h"
#include "converter/weights/compress.h"
#include "tools/calibrate/fidelity.h"

namespace pith::calibrate {

class PrecisionTrials {
 public:
  /// The rounded values of each of `tensors`, or null to leave one as it is.
  using Rounded = std::vector<const Constant*>;

  /// The options must outlive it. Without `keeps_cosine`, excerpts stand for huge outputs.
  PrecisionTrials(const std::filesystem::path& source, const ConvertOptions& options,
                  std::span<const std::filesystem::path> samples, bool keeps_cosine);
  PrecisionTrials(const PrecisionTrials&) = delete;

  const std::vector<WeightTensor>& tensors() const { return tensors_; }
  /// Returns about how many multiply-adds a sample takes, if it is a text.
  double work_on(size_t sample) const;
  /// It compares with the model without any rounding.
  Fidelity& fidelity() { return *fidelity_; }

  std::unique_ptr<verify::Runner> load(const Rounded& rounded) const;
  /// Takes all steps of a conversion with these precisions, since any may add to the graph.
  uint64_t file_bytes(std::map<std::string, Precision> precisions) const;

 private:
  const ConvertOptions& options_;
  verify::SourceModel model_;
  verify::DataSets samples_;
  TrialSettings settings_;
  /// The model's own module is optimized, and narrowed but for its weights.
  std::unique_ptr<const Module> imported_;
  std::vector<WeightTensor> tensors_;
  std::optional<Fidelity> fidelity_;
};

}  // namespace pith::calibrate
