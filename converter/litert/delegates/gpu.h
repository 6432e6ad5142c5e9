// What LiteRT's GPU delegate does with an operator, on OpenCL and with its default options. The
// rules are read from its source, in tflite/delegates/gpu.
//
// It works in two steps. A check picks the operators, and parsers then build its own graph from the
// largest partition of those. The check is the laxer: where a parser fails, the whole delegate
// does. And some parsers pass over an option or an axis, so that the results are wrong.
#pragma once

#include <cstdint>
#include <string>

#include "converter/litert/model/dataflow.h"

namespace pith::litert {

struct Verdict {
  enum class Outcome : uint8_t { runs, is_left, fails, is_misread };

  bool runs() const { return outcome == Outcome::runs; }
  /// Whether the delegate picks the operator, for better or worse.
  bool is_picked() const { return outcome != Outcome::is_left; }

  Outcome outcome = Outcome::runs;
  std::string reason = {};
};

/// The operator need not be one of the subgraph's yet. Sizes are taken to be fixed.
Verdict verdict_on_gpu(const Operator& op, const Dataflow& flow);

/// The first step alone. Returns "" if the delegate picks the operator.
std::string why_gpu_leaves(const Operator& op, const Dataflow& flow);

/// Whether LiteRT learns the size of a result only as the operator runs.
bool sizes_result_late(const Operator& op, const Subgraph& graph);

/// Whether any subgraph has such an operator, which keeps the delegate off the whole model.
bool has_late_sizes(const TfliteModel& model);

/// Whether an input has an open size. The delegate's verdicts then depend on what the app sets.
bool has_open_inputs(const TfliteModel& model);

/// Whether the tensor is widened from constant halves, which the delegate reads in its stead.
bool is_read_as_halves(TensorId id, const Dataflow& flow);

/// Whether the delegate takes the tensor for a constant.
bool is_constant_on_gpu(TensorId id, const Dataflow& flow);

bool is_comparison(Builtin builtin);
/// These two are the elementwise operators that the delegate has, by their number of operands.
bool is_unary_on_gpu(Builtin builtin);
bool is_binary_on_gpu(Builtin builtin);

}  // namespace pith::litert
