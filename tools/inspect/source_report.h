// Says what an ONNX model is like, and what it would convert to.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "converter/convert.h"
#include "tools/report/report.h"

namespace pith {

struct SourceReport {
  std::string path;
  ImportReport source;

  // The rest is empty if the model does not convert.

  /// It is ready for writing as a .pith file.
  std::shared_ptr<const Module> module;
  RuleHits rule_hits;
  /// How many operators there were after each stage.
  std::vector<std::pair<std::string_view, int64_t>> stages;
  std::vector<WeightReport> weights;
  std::vector<LayerReport> layers;
  /// Outputs, each with the input that it probably feeds.
  std::vector<std::pair<std::string, std::string>> likely_states;
  /// The flags that would suit a decoder, and that were not given, each with what it would do.
  std::vector<std::pair<std::string, std::string>> decoder_flags;
  std::vector<StoredModel::Constraint> constraints;
  /// It is shown unless it is empty.
  std::string ir;
};

/// Throws an `Error` only for a file that cannot be read at all, or options that do not fit it.
SourceReport inspect_source(const std::filesystem::path& path, ConvertOptions options);

void print_text(const SourceReport& model);
void to_json(Json& json, const SourceReport& model);

}  // namespace pith
