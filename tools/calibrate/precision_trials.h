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
  using Roundings = std::vector<const Constant*>;

  PrecisionTrials(const std::filesystem::path& source, const ConvertOptions& options,
                  std::span<const std::filesystem::path> samples);
  PrecisionTrials(const PrecisionTrials&) = delete;

  const std::vector<WeightTensor>& tensors() const { return tensors_; }
  /// It compares with the model without any rounding.
  Fidelity& fidelity() { return *fidelity_; }

  std::unique_ptr<verify::Runner> load(const Roundings& roundings) const;
  uint64_t file_bytes(const Roundings& roundings, const ConvertOptions& recorded) const;

 private:
  std::unique_ptr<Module> rounded(const Roundings& roundings) const;

  verify::SourceModel model_;
  verify::DataSets samples_;
  std::vector<WeightTensor> tensors_;
  std::optional<Fidelity> fidelity_;
};

}  // namespace pith::calibrate
