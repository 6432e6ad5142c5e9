// What convolutions and pools share: the attributes of a sliding window, and the NHWC layout.
#pragma once

#include <cstdint>
#include <vector>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Each list is empty or whole.
struct WindowPlacement {
  WindowPlacement(NodeImport& node, size_t spatial_axes);

  Attributes attributes() const;

  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads;
  Padding padding;
};

/// Reads a list that is either empty, or of this length with no entry below `least`.
std::vector<int64_t> window_list(NodeImport& node, std::string_view name, size_t length,
                                 int64_t least);

Formula to_channels_last(const Formula& x, size_t spatial_axes);
Formula to_channels_first(const Formula& x, size_t spatial_axes);

}  // namespace pith
