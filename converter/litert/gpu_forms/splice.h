// How one operator of a subgraph is replaced by others that give the same result.
#pragma once

#include <vector>

#include "converter/litert/model/dataflow.h"

namespace pith::litert {

using Sizes = std::vector<int32_t>;

/// The operators that are to stand in for one. New tensors go straight to the subgraph, so a
/// reference to any tensor lasts only until the next is made.
class Splice {
 public:
  Splice(Subgraph& graph, const Dataflow& flow) : graph_(graph), flow_(flow) {}

  const Dataflow& flow() const { return flow_; }
  Tensor& operator[](TensorId id) { return graph_.tensors[id]; }
  Sizes shape(TensorId id) const { return graph_.tensors[id].shape; }

  TensorId constant(const Constant& values) { return graph_.add(values); }
  /// Returns a constant vector of i32.
  TensorId words(const std::vector<int64_t>& numbers);
  /// Returns a tensor that is yet to be computed, with another's type, scales and sizes.
  TensorId like(TensorId id);
  TensorId like(TensorId id, const Sizes& shape);

  // A constant stays one, and so does a weight that DEQUANTIZE widens.

  TensorId reshaped(TensorId id, const Sizes& shape);
  /// It takes the place of a transpose that gives the tensor. Sizes may be open.
  TensorId transposed(TensorId id, std::vector<int64_t> permutation);

  void emit(Operator op) { operators.push_back(std::move(op)); }
  void emit_reshape(TensorId from, TensorId to);
  /// Has the operator give its result in another shape, and reshapes that to its own.
  void emit_in_shape(Operator op, const Sizes& shape);

  std::vector<Operator> operators;

 private:
  /// Returns the operand of a DEQUANTIZE of a constant, or the tensor itself.
  TensorId stored(TensorId id) const;
  /// Returns a tensor that stands for `changed` as `id` stands for `stored(id)`.
  TensorId restored(TensorId id, Tensor changed);

  Subgraph& graph_;
  const Dataflow& flow_;
};

/// A form fills the splice, or leaves it empty to keep the operator.
using Form = void (*)(const Operator& op, Splice& splice);

/// Offers each operator to the form. Returns whether any was replaced.
bool apply(Form form, Subgraph& graph);

/// Returns the shape with ones before it, up to this rank.
Sizes with_rank(Sizes shape, size_t rank);

}  // namespace pith::litert
