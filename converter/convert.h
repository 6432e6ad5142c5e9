// The pipeline from an ONNX file to a file for the device.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "converter/onnx/import.h"
#include "optimizer/optimize.h"

namespace pith {

struct ConvertOptions {
  ImportOptions import;
  /// Its `after_stage` is also shown the stages "import" and "close".
  OptimizeOptions optimize;
};

struct ConvertReport {
  ImportReport source;
  /// A count for each primitive, over all subgraphs.
  std::map<std::string_view, int64_t> operators;
  RuleHits rule_hits;
  uint64_t output_bytes = 0;
  std::chrono::duration<double> time{};
};

/// The output appears whole or not at all. Throws an `Error`.
ConvertReport convert(const std::filesystem::path& source, const std::filesystem::path& output,
                      const ConvertOptions& options = {});

}  // namespace pith
