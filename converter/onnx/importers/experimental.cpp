// The operators that the default domain held as experimental until opset 10, and then dropped or
// redefined. Models from Caffe, Core ML and early PyTorch have them.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

Formula scale(NodeImport& node, const Formula& x) { return x * node.real("scale", 1); }

Formula affine(NodeImport& node, const Formula& x) {
  const float alpha = node.real("alpha", 1);
  return x * alpha + node.real("beta", 0);
}

/// alpha * activation(beta * x)
template <Activation activation>
Formula stretched(NodeImport& node, const Formula& x) {
  const float alpha = node.real("alpha");
  return (x * node.real("beta")).activate(activation) * alpha;
}

Formula image_scaler(NodeImport& node, const Formula& x) {
  expect_rank(x, 4, "the image");
  const std::vector<float> bias = node.reals("bias", {0});
  return scale(node, x) + x.reals({bias.begin(), bias.end()}).unsqueeze({1, 2});
}

Formula mean_variance_normalization(NodeImport& node, const Formula& x) {
  expect_rank(x, 4, "the input");
  const std::vector<int64_t> axes = node.flag("across_channels") ? std::vector<int64_t>{0, 1, 2, 3}
                                                                 : std::vector<int64_t>{0, 2, 3};
  const Formula deviation = x - x.reduce(Op::reduce_mean, axes, true);
  const Formula spread =
      (deviation * deviation).reduce(Op::reduce_mean, axes, true).apply(Op::sqrt);
  return node.flag("normalize_variance", true) ? deviation / spread : deviation;
}

/// `border` is left, top, right and bottom. `scale`, if given, is the result's height and width.
void import_crop(NodeImport& node) {
  const Formula x = input_term(node, 0);
  expect_rank(x, 4, "the image");
  const std::vector<int64_t> border = node.integers("border");
  const std::vector<int64_t> extent = node.integers("scale", {});
  if (border.size() != 4 || (!extent.empty() && extent.size() != 2)) {
    node.invalid("`border` must be 4 numbers, and `scale` 2");
  }
  const Formula starts = x.integers({border[1], border[0]});
  const Formula ends = extent.empty() ? x.shape(2, 4) - x.integers({border[3], border[2]})
                                      : starts + x.integers(extent);
  node.set_output(x.apply(Op::slice, {starts, ends, x.integers({2, 3})}));
}

/// The shape is an attribute, the operand, or the operand's shape; `extra_shape` follows it.
void import_constant_fill(NodeImport& node) {
  Builder& builder = node.builder();
  const ElementType element = node.element("dtype", ElementType::f32);
  const Formula value(builder, builder.scalar(ElementType::f32, node.real("value", 0)));
  const bool is_shape = node.flag("input_as_shape");
  const std::optional<Formula> given = optional_term(node, 0);
  const Formula shape = !given     ? value.integers(node.integers("shape", {}))
                        : is_shape ? given->cast(ElementType::i64)
                                   : given->shape();
  node.set_output(
      value.cast(element).expand({shape, value.integers(node.integers("extra_shape", {}))}));
}

}  // namespace

std::vector<Importer> experimental_importers() {
  return {
      {domain::onnx, "Affine", 1, import_widened<affine>},
      {domain::onnx, "ConstantFill", 1, import_constant_fill},
      {domain::onnx, "Crop", 1, import_crop},
      {domain::onnx, "DynamicSlice", 1, import_as<Op::slice>},
      {domain::onnx, "ImageScaler", 1, import_widened<image_scaler>},
      {domain::onnx, "MeanVarianceNormalization", 1, import_widened<mean_variance_normalization>},
      {domain::onnx, "ParametricSoftplus", 1, import_widened<stretched<Activation::softplus>>},
      {domain::onnx, "Scale", 1, import_widened<scale>},
      {domain::onnx, "ScaledTanh", 1, import_widened<stretched<Activation::tanh>>},
  };
}

}  // namespace pith
