// Converts between the floats that a source takes and gives and a file's bytes, as an app does.
#pragma once

#include <filesystem>
#include <vector>

#include "converter/convert.h"
#include "converter/onnx/submodel.h"

namespace pith::verify {

class BytePorts {
 public:
  BytePorts() = default;
  /// Finds the ports that are floats in the source, and have a scale in the file.
  BytePorts(const std::filesystem::path& file, const Module& source);

  NamedValues quantized(NamedValues feed) const;
  NamedValues dequantized(NamedValues answer) const;

 private:
  std::vector<PortDescription> inputs_;
  std::vector<PortDescription> outputs_;
};

}  // namespace pith::verify
