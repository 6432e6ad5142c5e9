// An ONNX model as a conversion's options make it.
#pragma once

#include <filesystem>

#include "converter/convert.h"
#include "converter/onnx/submodel.h"

namespace pith::verify {

struct SourceModel : Imported {
  /// Throws an `Error` if it does not import.
  SourceModel(const std::filesystem::path& path, const ConvertOptions& conversion);

  /// Returns the files of the models that are joined, in the order in which they run.
  std::vector<std::filesystem::path> parts() const;

  std::filesystem::path path;
  ImportOptions options;
  /// The inputs that `--set` has taken out of the interface.
  NamedValues constants;
};

/// Returns the options that still apply to a submodel whose overrides are written into it.
ImportOptions without_overrides(const ImportOptions& options);

}  // namespace pith::verify
