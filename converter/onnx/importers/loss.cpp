// The losses of a classifier.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/activation.h"

namespace pith {
namespace {

enum class Reduction : uint8_t { mean, sum, none };

/// Takes log probabilities [batch, classes, ...] and the node's labels [batch, ...] and weights.
Formula negative_log_likelihood(NodeImport& node, const Formula& log_probabilities) {
  const auto reduction = node.choice<Reduction>(
      "reduction", {{"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", Reduction::none}});
  Formula labels = input_term(node, 1).cast(ElementType::i64);
  std::optional<Formula> ignored;
  if (node.has("ignore_index")) {
    ignored = equals(labels, labels.with(node.builder().integer(node.integer("ignore_index"))));
    labels = where(*ignored, 0, labels);
  }
  const auto counted = [&](const Formula& x) { return ignored ? where(*ignored, 0, x) : x; };

  const Formula picked =
      log_probabilities.apply(Op::gather_elements, {labels.unsqueeze({1})}, {{"axis", 1}});
  const std::optional<Formula> class_weights = optional_term(node, 2);
  const Formula weights = class_weights ? widened(*class_weights).gather(labels)
                                        : picked.scalar(1).expand({labels.shape()});
  const Formula unweighted = -picked.squeeze({1});
  Formula losses = counted(class_weights ? unweighted * weights : unweighted);
  if (reduction == Reduction::none) return losses;
  const Formula total = losses.apply(Op::reduce_sum);
  return reduction == Reduction::sum ? total : total / counted(weights).apply(Op::reduce_sum);
}

void import_softmax_cross_entropy(NodeImport& node) {
  const Formula scores = input_term(node, 0);
  const Formula log_probabilities = softmax_along(Op::log_softmax, widened(scores), 1);
  node.set_output(negative_log_likelihood(node, log_probabilities).cast(scores.element()));
  node.set_output(1, log_probabilities.cast(scores.element()));
}

}  // namespace

std::vector<Importer> loss_importers() {
  return {
      {domain::onnx, "NegativeLogLikelihoodLoss", 12, import_widened<negative_log_likelihood>},
      {domain::onnx, "SoftmaxCrossEntropyLoss", 12, import_softmax_cross_entropy},
  };
}

}  // namespace pith
