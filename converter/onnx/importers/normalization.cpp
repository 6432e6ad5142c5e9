// The operators that standardize or scale by a statistic of their input.
#include <algorithm>
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

float read_epsilon(NodeImport& node) { return node.real("epsilon", 1e-5F); }

/// Returns the first operand in float32, or in float64 where its own type or `stash_type` is that.
Formula stashed_input(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const bool precise = node.element("stash_type", ElementType::f32) == ElementType::f64;
  return precise ? x.cast(ElementType::f64) : widened(x);
}

Formula mean_over(const Formula& x, const Formula& axes) {
  return x.apply(Op::reduce_mean, {axes}, {{"keep_axes", true}});
}

/// A tensor's mean over some axes, and its spread around that.
struct Moments {
  Moments(const Formula& x, const Formula& axes)
      : mean(mean_over(x, axes)),
        deviation(x - mean),
        variance(mean_over(deviation * deviation, axes)) {}

  Formula mean;
  Formula deviation;
  Formula variance;
};

Formula root_of(const Formula& variance, float epsilon) {
  return (variance + epsilon).apply(Op::sqrt);
}

/// Applies `layer_norm` or `rms_norm` without a scale, also to float64.
Formula standardized(Op op, const Formula& x, int64_t axis, float epsilon) {
  if (x.element() == ElementType::f32)
    return x.apply(op, {}, {{"axis", axis}, {"epsilon", epsilon}});
  if (op == Op::rms_norm) return x / root_of(mean_over(x * x, x.axes(axis)), epsilon);
  const Moments moments(x, x.axes(axis));
  return moments.deviation / root_of(moments.variance, epsilon);
}

/// Shapes a vector over the channels of x to broadcast against it.
Formula per_channel(const Formula& vector, const Formula& x) {
  expect_rank(vector, 1, "a parameter");
  if (x.type().ranked() && x.type().rank() <= 2) return vector;
  return vector.apply(Op::unsqueeze, {x.axes(2) - 1});
}

/// Returns y times the second operand plus the third, both along axis 1.
Formula with_channel_parameters(NodeImport& node, const Formula& y) {
  const auto parameter = [&](size_t index) {
    return per_channel(input_term(node, index).cast(y.element()), y);
  };
  return y * parameter(1) + parameter(2);
}

/// Sets the running and saved statistics, and returns the batch's own mean and variance.
std::pair<Formula, Formula> batch_statistics(NodeImport& node, const Formula& x, bool spatial) {
  const Formula axes = spatial ? concat({x.integers({0}), x.axes(2)}, 0) : x.integers({0});
  const Moments moments(x, axes);
  const double momentum = node.real("momentum", 0.9F);
  const auto report = [&](size_t index, const Formula& statistic) {
    const Formula running = input_term(node, 3 + index);
    const Formula own = statistic.reshape({running.shape()});
    const Formula updated = running.cast(x.element()) * momentum + own * (1 - momentum);
    if (node.has_output(1 + index)) node.set_output(1 + index, updated.cast(running.element()));
    if (node.has_output(3 + index)) node.set_output(3 + index, own.cast(running.element()));
    return own;
  };
  return {report(0, moments.mean), report(1, moments.variance)};
}

/// Whether x * factor - mean * factor, which takes a step less, is precise enough.
bool cancels_little(const Formula& scaled_mean) {
  const Constant* known = scaled_mean.value().constant();
  return known != nullptr &&
         std::ranges::all_of(known->reals(), [](double each) { return std::abs(each) <= 64; });
}

void import_batch_normalization(NodeImport& node) {
  const Formula x = widened(input_term(node, 0));
  const auto parameter = [&](size_t index) { return input_term(node, index).cast(x.element()); };
  const bool spatial = node.flag("spatial", true);
  // Before opset 14, a node trains if its statistics are asked for.
  const bool asks =
      std::ranges::any_of(consecutive(1, 4), [&](size_t i) { return node.has_output(i); });
  const bool trains =
      node.opset() >= 14 ? node.flag("training_mode") : !node.flag("is_test") && asks;
  node.ignore("momentum");
  const auto [mean, variance] =
      trains ? batch_statistics(node, x, spatial) : std::pair(parameter(3), parameter(4));
  const Formula factor = parameter(1) / root_of(variance, read_epsilon(node));
  const Formula scaled_mean = mean * factor;
  const auto spread = [&](const Formula& values) {
    return spatial || values.type().has_rank(1) ? per_channel(values, x) : values;
  };
  const Formula y = cancels_little(scaled_mean)
                        ? x * spread(factor) + spread(parameter(2) - scaled_mean)
                        : (x - spread(mean)) * spread(factor) + spread(parameter(2));
  if (!compatible(y.type(), x.type())) {
    throw TypeError("the parameters do not fit the channels of {}", to_string(x.type()));
  }
  node.set_output(y.cast(node.input(0).element()));
}

Formula instance_normalization(NodeImport& node, const Formula& x) {
  return with_channel_parameters(node, standardized(Op::layer_norm, x, 2, read_epsilon(node)));
}

void import_group_normalization(NodeImport& node) {
  const Formula x = stashed_input(node);
  const int64_t groups = node.integer("num_groups");
  if (groups < 1 || groups > INT32_MAX) node.invalid("there cannot be {} groups", groups);
  expect_axis(x, 1);
  const Formula grouped =
      x.reshape({x.size(0), x.integers({groups}), x.size(1) / groups * x.count(2)});
  const Formula y = standardized(Op::layer_norm, grouped, 2, read_epsilon(node));
  // Before opset 21, the parameters had an entry for each group.
  const Formula scaled = node.opset() < 21 ? with_channel_parameters(node, y).reshape({x.shape()})
                                           : with_channel_parameters(node, y.reshape({x.shape()}));
  node.set_output(scaled.cast(node.input(0).element()));
}

/// Whether a parameter has one entry for each place in the axes of x from `axis` on, given that it
/// broadcasts to x.
bool spans_axes(const Type& parameter, const Type& x, int64_t axis) {
  if (!parameter.ranked() || (axis >= 0 && !x.ranked())) return false;
  const auto rank = static_cast<int64_t>(parameter.rank());
  const int64_t spanned = axis < 0 ? -axis : static_cast<int64_t>(x.rank()) - axis;
  for (int64_t back = 1; back <= std::max(rank, spanned); ++back) {
    const Size size = back <= rank ? parameter.size(-back) : 1;
    const bool fits = back > spanned                              ? size == 1
                      : x.ranked() && x.size(-back).is_constant() ? size == x.size(-back)
                                                                  : equal(size, 1).fails();
    if (!fits) return false;
  }
  return true;
}

/// Normalizes x with the node's scale and bias, which go into the primitive if their shapes allow.
Formula normalized(NodeImport& node, Op op, const Formula& x, int64_t axis, float epsilon) {
  expect_axis(x, axis);
  Formula::List parameters = {input_term(node, 1).cast(x.element())};
  if (const auto bias = optional_term(node, 2)) parameters.push_back(bias->cast(x.element()));
  const auto spans = [&](const Formula& values) {
    return spans_axes(values.type(), x.type(), axis);
  };
  if (x.element() == ElementType::f32 && std::ranges::all_of(parameters, spans)) {
    return x.apply(op, parameters, {{"axis", axis}, {"epsilon", epsilon}});
  }
  const Formula scaled = standardized(op, x, axis, epsilon) * parameters[0];
  return parameters.size() > 1 ? scaled + parameters[1] : scaled;
}

void import_layer_normalization(NodeImport& node) {
  const Formula x = stashed_input(node);
  const int64_t axis = node.integer("axis", -1);
  const float epsilon = read_epsilon(node);
  node.set_output(normalized(node, Op::layer_norm, x, axis, epsilon).cast(node.input(0).element()));

  const ElementType stash = node.element("stash_type", ElementType::f32);
  const Moments moments(x, x.axes(axis));
  if (node.has_output(1)) node.set_output(1, moments.mean.cast(stash));
  if (node.has_output(2)) {
    node.set_output(2, root_of(moments.variance, epsilon).apply(Op::reciprocal).cast(stash));
  }
}

void import_rms_normalization(NodeImport& node) {
  const Formula x = stashed_input(node);
  const int64_t axis = node.integer("axis", -1);
  const Formula y = normalized(node, Op::rms_norm, x, axis, read_epsilon(node));
  node.set_output(y.cast(node.input(1).element()));
}

Formula mean_variance_normalization(NodeImport& node, const Formula& x) {
  const std::vector<int64_t> axes = node.integers("axes", {0, 2, 3});
  const Moments moments(x, axes.empty() ? x.axes() : x.integers(axes));
  const Formula spread = moments.variance.apply(Op::sqrt) + node.real("epsilon", 1e-9F);
  return moments.deviation / spread;
}

Formula lp_normalization(NodeImport& node, const Formula& x) {
  const int64_t axis = node.integer("axis", -1);
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) node.invalid("p must be 1 or 2, not {}", p);
  const Formula norm =
      p == 1 ? x.apply(Op::abs).sum(axis, true) : (x * x).sum(axis, true).apply(Op::sqrt);
  return x / where(equals(norm, 0), 1, norm);
}

// To an NHWC pool, the channels of [N, C, rest] are its one spatial axis.
Formula lrn(NodeImport& node, const Formula& x) {
  const int64_t size = node.integer("size");
  if (size < 1) node.invalid("the size cannot be {}", size);
  expect_axis(x, 1);
  const Attributes pool = {{"window", std::vector{size}},
                           {"pads", std::vector{(size - 1) / 2, size / 2}},
                           {"count_pads", true}};
  const Formula mean = (x * x).merge_axes(2).apply(Op::average_pool, {}, pool).reshape({x.shape()});
  const Formula base = mean * node.real("alpha", 1e-4F) + node.real("bias", 1);
  return x / base.apply(Op::pow, {node.real("beta", 0.75F)});
}

}  // namespace

std::vector<Importer> normalization_importers() {
  return {
      {domain::onnx, "BatchNormalization", 1, import_batch_normalization},
      {domain::onnx, "GroupNormalization", 18, import_group_normalization},
      {domain::onnx, "InstanceNormalization", 1, import_widened<instance_normalization>},
      {domain::onnx, "LRN", 1, import_widened<lrn>},
      // ONNX Runtime's optimizer writes it into models of any opset.
      {domain::onnx, "LayerNormalization", 1, import_layer_normalization},
      {domain::onnx, "LpNormalization", 1, import_widened<lp_normalization>},
      {domain::onnx, "MeanVarianceNormalization", 9, import_widened<mean_variance_normalization>},
      {domain::onnx, "RMSNormalization", 23, import_rms_normalization},
  };
}

}  // namespace pith
