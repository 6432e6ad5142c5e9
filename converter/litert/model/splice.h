// How one operator of a subgraph is replaced by others that give the same result.
#pragma once

#include <vector>

#include "converter/litert/model/dataflow.h"
#include "converter/litert/model/emitter.h"

namespace pith::litert {

/// The operators that are to stand in for one.
class Splice : public Emitter {
 public:
  Splice(Subgraph& graph, const Dataflow& flow) : Emitter(graph, operators), flow_(flow) {}
  Splice(const Splice&) = delete;
  Splice& operator=(const Splice&) = delete;

  const Dataflow& flow() const { return flow_; }

  // A constant stays one, and so does a weight that DEQUANTIZE widens, where its scales can
  // follow.

  TensorId reshaped(TensorId id, const Sizes& shape);
  /// It takes the place of a transpose that gives the tensor. Sizes may be open.
  TensorId transposed(TensorId id, std::vector<int64_t> permutation);

  std::vector<Operator> operators;

 private:
  /// Returns the operand of a DEQUANTIZE of a constant, or the tensor itself.
  TensorId stored(TensorId id) const;
  /// Returns a tensor that stands for `changed` as `id` stands for `stored(id)`.
  TensorId restored(TensorId id, Tensor changed);

  const Dataflow& flow_;
};

/// A form fills the splice, or leaves it empty to keep the operator.
using Form = void (*)(const Operator& op, Splice& splice);

/// Offers each operator to the form. Returns whether any was replaced.
bool apply(Form form, Subgraph& graph);

/// Returns the shape with ones before it, up to this rank.
Sizes with_rank(Sizes shape, size_t rank);

}  // namespace pith::litert
