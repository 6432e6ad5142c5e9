// An ONNX model as a conversion's options make it.
#pragma once

#include <filesystem>

#include "converter/convert.h"
#include "converter/onnx/submodel.h"

namespace pith::verify {

struct SourceModel : Imported {
  /// Throws an `Error` if it does not import.
  SourceModel(const std::filesystem::path& path, const ConvertOptions& conversion);

  /// Returns an ONNX model with the same ports, and `constants` among the inputs. After a cut,
  /// its new inputs have the types of those in `feed`. Throws an `Error` if there is none.
  Submodel as_onnx(const NamedValues& feed) const;

  std::filesystem::path path;
  ImportOptions options;
  /// The inputs that `--set` has taken out of the interface.
  NamedValues constants;
};

}  // namespace pith::verify
