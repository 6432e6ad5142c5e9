// Activation functions, with Clip and the three that work along an axis.
#include "converter/onnx/importers/activation.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

template <Activation function>
void import_activation(NodeImport& node) {
  node.set_output(input_term(node, 0).activate(function));
}

/// Imports a formula of several steps, which narrow floats go through in float32.
template <Formula (*formula)(NodeImport& node, const Formula& x)>
void import_composite(NodeImport& node) {
  const Formula x = input_term(node, 0);
  node.set_output(formula(node, promoted(x)).cast(x.element()));
}

void import_leaky_relu(NodeImport& node) {
  node.set_output(input_term(node, 0).activate(Activation::leaky_relu, node.real("alpha", 0.01F)));
}

void import_elu(NodeImport& node) {
  node.set_output(input_term(node, 0).activate(Activation::elu, node.real("alpha", 1)));
}

void import_hard_sigmoid(NodeImport& node) {
  const float alpha = node.real("alpha", 0.2F);
  const float beta = node.real("beta", 0.5F);
  node.set_output(input_term(node, 0).activate(Activation::hard_sigmoid, alpha, beta));
}

Formula gelu(NodeImport& node, const Formula& x) {
  return x.activate(node.choice<Activation>(
      "approximate", {{"none", Activation::gelu}, {"tanh", Activation::gelu_tanh}}));
}

void import_gelu(NodeImport& node) { node.set_output(gelu(node, input_term(node, 0))); }

Formula swish(NodeImport& node, const Formula& x) {
  const float alpha = node.real("alpha", 1);
  if (alpha == 1) return x.activate(Activation::silu);
  return x * (x * alpha).activate(Activation::sigmoid);
}

template <Formula (*gate)(NodeImport& node, const Formula& x)>
Formula gated(NodeImport& node, const Formula& x) {
  const Formula linear = widened(input_term(node, 1));
  if (!compatible(x.type(), linear.type())) {
    throw TypeError("the gate {} and the value {} differ", to_string(node.input(0).type),
                    to_string(node.input(1).type));
  }
  return gate(node, x) * linear;
}

Formula selu(NodeImport& node, const Formula& x) {
  const bool rounded = node.opset() < 6;
  const float alpha = node.real("alpha", rounded ? 1.6732F : 1.67326319F);
  const float gamma = node.real("gamma", rounded ? 1.0507F : 1.05070102F);
  return x.activate(Activation::elu, alpha) * gamma;
}

Formula celu(NodeImport& node, const Formula& x) {
  const float alpha = node.real("alpha", 1);
  if (alpha == 0) node.invalid("alpha cannot be 0");
  if (alpha > 0) return (x / alpha).activate(Activation::elu, 1) * alpha;
  return where(x < 0, ((x / alpha).apply(Op::exp) - 1) * alpha, x);
}

Formula mish(NodeImport& /*node*/, const Formula& x) {
  return x * x.activate(Activation::softplus).activate(Activation::tanh);
}

Formula thresholded_relu(NodeImport& node, const Formula& x) {
  return where(x > node.real("alpha", 1), x, 0);
}

Formula shrink(NodeImport& node, const Formula& given) {
  const Formula x = as_real(given);
  const float bias = node.real("bias", 0);
  const float threshold = node.real("lambd", 0.5F);
  const Formula upper = where(x > threshold, x - bias, 0);
  return where(x < -threshold, x + bias, upper);
}

void import_softsign(NodeImport& node) { node.set_output(softsign(input_term(node, 0))); }

void import_prelu(NodeImport& node) {
  const Formula x = input_term(node, 0);
  Formula slope = input_term(node, 1);
  // Before opset 7, a vector of slopes ran along the channels.
  if (node.opset() < 7 && slope.type().has_rank(1)) {
    slope = slope.unsqueeze(consecutive(1, static_cast<int64_t>(node.rank_of(x)) - 2));
  }
  node.set_output(x.apply(Op::prelu, {slope}));
}

Formula clamp(const Formula& x, float lowest, float highest) {
  if (lowest == 0 && highest == INFINITY) return x.activate(Activation::relu);
  return x.activate(Activation::clamp, lowest, highest);
}

void import_clip_by_attributes(NodeImport& node) {
  const float limit = node.opset() < 6 ? INFINITY : FLT_MAX;
  node.set_output(clamp(input_term(node, 0), node.real("min", -limit), node.real("max", limit)));
}

/// Returns a bound as an attribute of `activation`, if it is a constant that float32 holds.
std::optional<float> fixed_bound(const Value* bound, float otherwise) {
  if (bound == nullptr) return otherwise;
  if (bound->constant() == nullptr || bound->constant()->count() != 1) return std::nullopt;
  const double exact = bound->constant()->real(0);
  const auto rounded = static_cast<float>(exact);
  return rounded == exact ? std::optional(rounded) : std::nullopt;
}

void import_clip(NodeImport& node) {
  Formula x = input_term(node, 0);
  Value* lowest = node.optional_input(1);
  Value* highest = node.optional_input(2);
  const std::optional<float> alpha = fixed_bound(lowest, -INFINITY);
  const std::optional<float> beta = fixed_bound(highest, INFINITY);
  // Integers may be sizes, which the optimizer follows through min and max.
  if (is_real(x.element()) && alpha && beta) return node.set_output(clamp(x, *alpha, *beta));
  if (lowest != nullptr) x = maximum(x, x.with(*lowest));
  if (highest != nullptr) x = minimum(x, x.with(*highest));
  node.set_output(x);
}

Formula softmax(const Formula& x, int64_t axis) { return softmax_along(Op::softmax, x, axis); }
Formula log_softmax(const Formula& x, int64_t axis) {
  return softmax_along(Op::log_softmax, x, axis);
}

/// An empty axis has no largest entry. It is lent one, whose index is then dropped.
Formula hardmax(const Formula& x, int64_t axis) {
  const Formula winners = x.pad(axis, 0, maximum(1 - x.size(axis), 0))
                              .apply(Op::arg_max, {}, {{"axis", axis}, {"keep_axes", true}})
                              .slice(axis, 0, x.size(axis));
  const Formula zeros = x.scalar(0).expand({x.shape()});
  const Formula ones = x.scalar(1).expand({winners.shape()});
  return zeros.apply(Op::scatter_elements, {winners, ones}, {{"axis", axis}});
}

bool only_ones_follow(const Type& type, int64_t axis) {
  if (!type.ranked()) return axis == -1;
  const auto first = axis < 0 ? type.shape->end() + axis : type.shape->begin() + axis;
  return std::all_of(first + 1, type.shape->end(), [](Size size) { return size == 1; });
}

/// Before opset 13, the function spanned all the axes from `axis` on.
template <Formula (*function)(const Formula& x, int64_t axis)>
void import_along_axis(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const bool flattens = node.opset() < 13;
  const int64_t axis = node.integer("axis", flattens ? 1 : -1);
  expect_axis(x, axis);
  if (!flattens || only_ones_follow(x.type(), axis)) return node.set_output(function(x, axis));
  const Formula rows = x.merge_axes(axis);
  node.set_output(function(rows, -1).reshape({x.shape()}));
}

}  // namespace

Formula softsign(const Formula& x) {
  const Formula wide = widened(x);
  return (wide / (wide.apply(Op::abs) + 1)).cast(x.element());
}

Formula softmax_along(Op op, const Formula& x, int64_t axis) {
  if (x.element() != ElementType::f64) {
    return widened(x).apply(op, {}, {{"axis", axis}}).cast(x.element());
  }
  const Formula shifted = x - x.reduce(Op::reduce_max, {axis}, true);
  const Formula powers = shifted.apply(Op::exp);
  const Formula sum = powers.sum(axis, true);
  return op == Op::softmax ? powers / sum : shifted - sum.apply(Op::log);
}

std::vector<Importer> activation_importers() {
  return {
      {domain::onnx, "Celu", 12, import_composite<celu>},
      {domain::onnx, "Clip", 1, import_clip_by_attributes},
      {domain::onnx, "Clip", 11, import_clip},
      {domain::onnx, "Elu", 1, import_elu},
      {domain::onnx, "GeGLU", 29, import_composite<gated<gelu>>},
      {domain::onnx, "Gelu", 20, import_gelu},
      {domain::onnx, "HardSigmoid", 1, import_hard_sigmoid},
      {domain::onnx, "HardSwish", 14, import_activation<Activation::hard_swish>},
      {domain::onnx, "Hardmax", 1, import_along_axis<hardmax>},
      {domain::onnx, "LeakyRelu", 1, import_leaky_relu},
      {domain::onnx, "LogSoftmax", 1, import_along_axis<log_softmax>},
      {domain::onnx, "Mish", 18, import_composite<mish>},
      {domain::onnx, "PRelu", 1, import_prelu},
      {domain::onnx, "Relu", 1, import_activation<Activation::relu>},
      {domain::onnx, "Selu", 1, import_composite<selu>},
      {domain::onnx, "Shrink", 9, import_composite<shrink>},
      {domain::onnx, "Sigmoid", 1, import_activation<Activation::sigmoid>},
      {domain::onnx, "Softmax", 1, import_along_axis<softmax>},
      {domain::onnx, "Softplus", 1, import_activation<Activation::softplus>},
      {domain::onnx, "Softsign", 1, import_softsign},
      {domain::onnx, "SwiGLU", 28, import_composite<gated<swish>>},
      {domain::onnx, "Swish", 24, import_composite<swish>},
      {domain::onnx, "Tanh", 1, import_activation<Activation::tanh>},
      {domain::onnx, "ThresholdedRelu", 1, import_composite<thresholded_relu>},
  };
}

}  // namespace pith
