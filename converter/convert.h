// Converts an ONNX file into a file for the device, and describes such a file.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <vector>

#include "converter/backends.h"
#include "converter/pipeline/pipeline.h"

namespace pith {

struct ConvertReport {
  ImportReport source;
  RuleHits rule_hits;
  std::vector<WeightReport> weights;
  std::vector<LayerReport> layers;
  std::vector<ProductReport> products;
  std::chrono::duration<double> time{};
  /// A process that is about to end need not spend the time to free it.
  std::shared_ptr<const Module> module;
};

/// The output's name chooses the format. It appears whole or not at all. Throws an `Error`.
ConvertReport convert(const std::filesystem::path& source, const std::filesystem::path& output,
                      const ConvertOptions& options = {});

/// Throws the usage errors that `convert` would, before it has read anything.
void check_request(const std::filesystem::path& source, const std::filesystem::path& output,
                   const ConvertOptions& options);

/// Reads a converted model of any format. Throws an `Error`.
StoredModel describe_file(const std::filesystem::path& path);
/// Also says what a run on this many threads takes, if Pith's own runtime runs the file.
StoredModel describe_with_costs(const std::filesystem::path& path, size_t threads);

}  // namespace pith
