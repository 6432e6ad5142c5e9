// An ONNX model as a conversion's options make it.
#pragma once

#include <filesystem>

#include "converter/convert.h"
#include "converter/onnx/submodel.h"
#include "tools/verify/source/decoder_ports.h"

namespace pith::verify {

struct SourceModel : Imported {
  /// Calibration wants every position's outputs, even under --last-position.
  enum class Positions : uint8_t { all, as_in_file };

  /// Throws an `Error` if it does not import.
  SourceModel(const std::filesystem::path& path, const ConvertOptions& conversion,
              Positions positions = Positions::all);

  /// Returns the files of the models that are joined, in the order in which they run.
  std::vector<std::filesystem::path> parts() const;

  std::filesystem::path path;
  ImportOptions options;
  /// The inputs that `--set` has taken out of the interface.
  NamedValues constants;
  StepOptions steps;
  MadeInputs made;
  /// The outputs that keep only their last position.
  Names sliced;
};

/// Returns the options that still apply to a submodel whose overrides are written into it.
ImportOptions without_overrides(const ImportOptions& options);

}  // namespace pith::verify
