// How operators, and the tensors that they write, are added to a subgraph.
#pragma once

#include <string>
#include <vector>

#include "converter/litert/model/model.h"

namespace pith::litert {

using Sizes = std::vector<int32_t>;

/// Describes a tensor that is yet to be computed. A size of -1 is open.
Tensor blank(ElementType element, const Sizes& signature = {}, std::string name = {});

/// New tensors go straight to the subgraph, so a reference to any tensor lasts only until the next
/// is made.
class Emitter {
 public:
  explicit Emitter(Subgraph& graph) : Emitter(graph, graph.operators) {}
  /// The operators go to a list of their own.
  Emitter(Subgraph& graph, std::vector<Operator>& list) : graph_(graph), list_(list) {}

  Tensor& operator[](TensorId id) { return graph_.tensors[id]; }
  Sizes shape(TensorId id) const { return graph_.tensors[id].shape; }

  TensorId constant(const Constant& values) { return graph_.add(values); }
  TensorId real(float number) { return constant(Constant::of<float>({}, {number})); }
  /// Returns a constant vector of i32.
  TensorId words(const std::vector<int64_t>& numbers);

  /// Returns a tensor that is yet to be computed, with another's type, scales and sizes.
  TensorId like(TensorId id);
  TensorId like(TensorId id, const Sizes& shape);

  void emit(Operator op) { list_.push_back(std::move(op)); }
  /// These give the operator a new tensor as its result, and return that.
  TensorId emit(Operator op, Tensor result);
  /// The result has the sizes of `model`, and no scales.
  TensorId emit_like(Operator op, TensorId model, ElementType element);

  /// One size of `to` may be open.
  TensorId emit_reshape(TensorId from, TensorId to);
  /// Has the operator give its result in another shape, and reshapes that to its own.
  void emit_in_shape(Operator op, const Sizes& shape);

 protected:
  Subgraph& graph_;

 private:
  std::vector<Operator>& list_;
};

}  // namespace pith::litert
