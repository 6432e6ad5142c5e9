// Conv and ConvTranspose, as NHWC primitives between two transposes.

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

/// Takes the rank from the weights, which `kernel_shape` must agree with, or else from the input.
size_t count_spatial_axes(NodeImport& node) {
  const Value& weights = node.input(1);
  const std::vector<int64_t> window = node.integers("kernel_shape", {});
  const size_t rank = !window.empty()         ? window.size() + 2
                      : weights.type.ranked() ? weights.type.rank()
                                              : node.rank_of(node.input(0));
  if (rank < 3) throw TypeError("the weights {} have no window", to_string(weights.type));
  expect_rank(node.input(0), rank, "the input");
  expect_rank(weights, rank, "the weight tensor");
  for (size_t axis = 0; axis < window.size() && weights.type.ranked(); ++axis) {
    if (equal(weights.type.size(axis + 2), window[axis]).fails()) {
      throw TypeError("kernel_shape does not match the weights {}", to_string(weights.type));
    }
  }
  return rank - 2;
}

struct Convolution {
  explicit Convolution(NodeImport& node)
      : axes(count_spatial_axes(node)), placement(node, axes), groups(node.integer("group", 1)) {
    if (groups < 1 || groups > INT32_MAX) node.invalid("there cannot be {} groups", groups);
  }

  void emit(NodeImport& node, Op op, const Formula& weights, const Attributes& more = {}) const {
    const Formula x = input_term(node, 0);
    Formula::List operands = {widened(weights)};
    if (const auto bias = optional_term(node, 2)) operands.push_back(widened(*bias));
    const Attributes attributes = placement.attributes().with({{"groups", groups}}).with(more);
    const Formula y = to_channels_last(widened(x), axes).apply(op, operands, attributes);
    node.set_output(to_channels_first(y, axes).cast(x.element()));
  }

  size_t axes;
  WindowPlacement placement;
  int64_t groups;
};

void import_conv(NodeImport& node) {
  const Convolution convolution(node);
  convolution.emit(node, Op::conv, to_channels_last(input_term(node, 1), convolution.axes));
}

/// [C, O / groups, window...] -> [O, window..., C / groups]
Formula regrouped(const Formula& weights, const Convolution& convolution) {
  const int64_t axes = convolution.axes;
  if (convolution.groups == 1) {
    std::vector<int64_t> permutation = consecutive(1, axes + 1);
    permutation.push_back(0);
    return weights.transpose(permutation);
  }
  return to_channels_last(weights.split_axis(0, convolution.groups), axes + 1).merge_axes(0, 2);
}

void import_conv_transpose(NodeImport& node) {
  Convolution convolution(node);
  std::vector<int64_t> output_shape = node.integers("output_shape", {});
  if (output_shape.size() == convolution.axes + 2) {
    output_shape.erase(output_shape.begin(), output_shape.begin() + 2);
  }
  // A given shape decides the pads, and puts an odd one at the start unless told otherwise.
  if (WindowPlacement& placement = convolution.placement;
      !output_shape.empty() && placement.padding == Padding::given) {
    placement.padding = Padding::same_lower;
    placement.pads.clear();
  }
  const Attributes attributes = {
      {"output_padding", window_list(node, "output_padding", convolution.axes, 0)},
      {"output_shape", output_shape}};
  convolution.emit(node, Op::conv_transpose, regrouped(input_term(node, 1), convolution),
                   attributes);
}

}  // namespace

std::vector<Importer> convolution_importers() {
  return {
      {domain::onnx, "Conv", 1, import_conv},
      {domain::onnx, "ConvTranspose", 1, import_conv_transpose},
  };
}

}  // namespace pith
