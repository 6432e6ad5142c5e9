#include "converter/onnx/importers/ml_operands.h"

#include <cmath>
#include <numbers>

#include "converter/onnx/importers/activation.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

/// Winitzki's approximation, which ONNX's own implementation and ONNX Runtime both use.
Formula inverse_erf(const Formula& x) {
  constexpr double a = 0.147;
  const Formula logarithm = ((1 - x) * (1 + x)).apply(Op::log);
  const Formula middle = logarithm / 2 + 2 / (std::numbers::pi * a);
  const Formula root = (middle * middle - logarithm / a).apply(Op::sqrt);
  return x.apply(Op::sign) * (root - middle).apply(Op::sqrt);
}

}  // namespace

Formula feature_rows(NodeImport& node, size_t index) {
  const Formula x = input_term(node, index);
  expect_axis(x, 0);
  if (!x.type().ranked()) return x.reshape({x.count(0, -1), x.count(-1)});
  return x.type().rank() == 1 ? x.unsqueeze({0}) : x.merge_axes(1);
}

Formula squared_distances(const Formula& rows, const Formula& vectors) {
  const Formula x = rows.cast(ElementType::f64);
  const Formula v = vectors.cast(ElementType::f64);
  const Formula products = matmul(x, v.transpose({1, 0}));
  return (x * x).sum(1, true) + (v * v).sum(1) - products * 2;
}

Constant numbers_in(NodeImport& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!node.has(name)) continue;
    if (name.ends_with("_int64s")) return vector_of(node.integers(name));
    if (!name.ends_with("_tensor")) return vector_of(node.reals(name));
    const Constant tensor = node.tensor(name);
    return tensor.reshaped({tensor.count()});
  }
  node.invalid("{} needs the attribute `{}`", node.op_type(), *names.begin());
}

void refuse_strings(NodeImport& node, std::string_view name) {
  if (node.texts(name, {}).empty()) return;
  node.unsupported(
      "`{}` of {} holds strings, which may only be the labels of the main graph's classifiers and "
      "the categories of its encoders. Fit the model on integers that stand for them",
      name, node.op_type());
}

void expect_count(const NodeImport& node, std::string_view what, int64_t count, int64_t expected) {
  if (count != expected)
    node.invalid("{} has {} {}, not {}", node.op_type(), count, what, expected);
}

std::vector<int64_t> class_labels(NodeImport& node, std::string_view name) {
  refuse_strings(node, "classlabels_strings");
  std::vector<int64_t> labels = node.integers(name);
  if (labels.empty()) node.invalid("{} has no class labels", node.op_type());
  return labels;
}

Formula best_label(const Formula& scores, const std::vector<int64_t>& labels) {
  const Formula best = scores.apply(Op::arg_max, {}, {{"axis", 1}});
  return labels == consecutive(0, std::ssize(labels)) ? best : scores.integers(labels).gather(best);
}

Formula binary_label(const Formula& score, double threshold, const std::vector<int64_t>& labels) {
  return score.integers(labels).gather((score.squeeze({1}) > threshold).cast(ElementType::i64));
}

PostTransform post_transform_of(NodeImport& node) {
  using enum PostTransform;
  return node.choice<PostTransform>("post_transform", {{"NONE", none},
                                                       {"SOFTMAX", softmax},
                                                       {"LOGISTIC", logistic},
                                                       {"SOFTMAX_ZERO", softmax_zero},
                                                       {"PROBIT", probit}});
}

Formula transformed(const Formula& scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::none: break;
    case PostTransform::softmax: return softmax_along(Op::softmax, scores, 1);
    case PostTransform::logistic: return scores.activate(Activation::sigmoid);
    case PostTransform::softmax_zero:
      return softmax_along(Op::softmax, where(scores.apply(Op::abs) <= 1e-7, -INFINITY, scores), 1);
    case PostTransform::probit: return inverse_erf(scores * 2 - 1) * std::numbers::sqrt2;
  }
  return scores;
}

Formula both_classes(const Formula& score, bool is_probability) {
  return concat({is_probability ? 1 - score : -score, score}, 1);
}

}  // namespace pith
