// What a graph says about how its outputs should be judged.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "optimizer/ir/graph.h"
#include "tools/verify/judging/difference.h"

namespace pith::verify {

struct RowAxis {
  size_t axis;
  /// Whether each entry of the axes before it has its own choice. Else they belong to the rows.
  bool follows_batch;
};

struct OutputFacts {
  Reading reading;
  /// Whether its logits or probabilities surely rate classes. Any product may be taken for logits.
  bool has_classes = false;
  /// Whether it holds integers or truths that can only be equal or not.
  bool has_labels = false;
  /// The axis along which TopK, NonMaxSuppression or NonZero chose its entries.
  std::optional<RowAxis> row_axis;
  /// Whether only the model's next run is to read it.
  bool is_state = false;
  bool is_always_empty = false;
  bool depends_on_random = false;
  /// Whether it lies behind a rounding to whole numbers or a choice of the best, which hide most
  /// slight changes.
  bool is_behind_steps = false;
  /// The fewest bits to which the graph rounds a computed real that it depends on: 32, 16 or 8. A
  /// value beside a rounding step falls either way, in any two runtimes.
  int activation_bits = 32;
  /// The distances between neighbouring values, if it is quantized or was so last. Each part of a
  /// concatenation may have its own.
  std::vector<double> steps = {};
};

/// Whether ONNX Runtime rounds the node's inputs to 8 bits, although the imported graph does not.
bool is_rounded_elsewhere(const Node& node);

/// Returns the facts by the outputs' names. The module must be as it was imported.
std::map<std::string, OutputFacts> output_facts(const Module& module);

}  // namespace pith::verify
