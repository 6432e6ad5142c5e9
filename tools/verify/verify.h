// Holds a converted file to the answers of the ONNX model that it came from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "tools/verify/judging/standard.h"
#include "tools/verify/verdict.h"

namespace pith::verify {

struct Options {
  /// What the file was converted with.
  ConvertOptions conversion;
  /// See `read_data_sets`. What it lacks is generated.
  std::filesystem::path inputs;
  /// Its shapes, sizes and values hold for generated inputs.
  ImportOptions overrides;
  uint64_t seed = 0;
  Budgets budgets;
  /// If it is given, it also takes the place of recorded outputs.
  std::optional<ReferenceKind> reference;
  /// The folder for a mismatch's small case. The default is a new temporary one.
  std::filesystem::path case_folder;
  std::function<void(std::string)> progress = [](const std::string&) {};
};

/// Throws an `Error` if there can be no verdict.
Verdict verify(const std::filesystem::path& source, const std::filesystem::path& file,
               const Options& options);

}  // namespace pith::verify
