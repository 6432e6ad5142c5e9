#include "converter/onnx/importers/window.h"

#include <algorithm>

namespace pith {

WindowPlacement::WindowPlacement(NodeImport& node, size_t spatial_axes)
    : strides(window_list(node, "strides", spatial_axes, 1)),
      dilations(window_list(node, "dilations", spatial_axes, 1)),
      pads(window_list(node, "pads", 2 * spatial_axes, 0)),
      padding(node.choice<Padding>("auto_pad", {{"NOTSET", Padding::given},
                                                {"", Padding::given},
                                                {"VALID", Padding::given},
                                                {"SAME_UPPER", Padding::same_upper},
                                                {"SAME_LOWER", Padding::same_lower}})) {
  if (padding != Padding::given || node.text("auto_pad", "") == "VALID") pads.clear();
}

Attributes WindowPlacement::attributes() const {
  const auto unless_all = [](const std::vector<int64_t>& list, int64_t usual) {
    return std::ranges::count(list, usual) == std::ssize(list) ? std::vector<int64_t>() : list;
  };
  return {{"strides", unless_all(strides, 1)},
          {"dilations", unless_all(dilations, 1)},
          {"pads", unless_all(pads, 0)},
          {"padding", padding}};
}

std::vector<int64_t> window_list(NodeImport& node, std::string_view name, size_t length,
                                 int64_t least) {
  std::vector<int64_t> list = node.integers(name, {});
  if (!list.empty() && list.size() != length) {
    node.invalid("'{}' needs {} entries, but has {}", name, length, list.size());
  }
  for (const int64_t entry : list) {
    if (entry < least || entry > INT32_MAX) node.invalid("'{}' cannot hold {}", name, entry);
  }
  return list;
}

Formula to_channels_last(const Formula& x, size_t spatial_axes) {
  return x.transpose(moving_axis(spatial_axes + 2, 1, spatial_axes + 1));
}

Formula to_channels_first(const Formula& x, size_t spatial_axes) {
  return x.transpose(moving_axis(spatial_axes + 2, spatial_axes + 1, 1));
}

}  // namespace pith
