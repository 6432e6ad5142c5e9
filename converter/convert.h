// The pipeline from an ONNX file to a file for the device.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "converter/backends.h"
#include "converter/onnx/import.h"
#include "converter/state/states.h"
#include "converter/weights/compress.h"
#include "optimizer/optimize.h"

namespace pith {

/// Indexed by `Math`.
inline constexpr std::array<std::string_view, 3> math_names = {"exact", "safe", "fast"};

struct ConvertOptions {
  ImportOptions import;
  /// Its `after_stage` is shown all of `conversion_stages`.
  OptimizeOptions optimize;
  WeightOptions weights;
  /// Only for LiteRT: the inputs whose axis 1 moves to the end.
  std::set<std::string> channels_last;
  StateOptions states;
  /// Is told how many bytes of the weights are written, and of how many.
  std::function<void(uint64_t done, uint64_t total)> while_writing;
};

/// A count for each primitive, over all subgraphs.
using OperatorCounts = std::map<std::string_view, int64_t>;

struct ConvertReport {
  ImportReport source;
  OperatorCounts operators;
  RuleHits rule_hits;
  std::vector<WeightReport> weights;
  uint64_t output_bytes = 0;
  std::chrono::duration<double> time{};
  /// As it was written. A process that is about to end need not spend the time to free it.
  std::shared_ptr<const Module> module;
};

/// The output appears whole or not at all. Throws an `Error`.
ConvertReport convert(const std::filesystem::path& source, const std::filesystem::path& output,
                      const ConvertOptions& options = {});

// The steps of `convert` before writing, for those who want no file.

/// Checks the options, and imports as they ask.
Imported import_source(const std::filesystem::path& source, const ConvertOptions& options);
/// Optimizes, closes the regions and verifies.
RuleHits prepare_for_writing(Module& module, const OptimizeOptions& options);
OperatorCounts count_operators(const Module& module);

/// "import", the optimizer's stages, and "close".
std::vector<std::string_view> conversion_stages();

/// The flags of `pith convert` that ask for these options, quoted for a shell. Options that give
/// one result, such as lists in another order, give one text.
std::string canonical_text(const ConvertOptions& options);

}  // namespace pith
