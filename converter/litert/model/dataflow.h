// Who writes and who reads each tensor of a subgraph.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "converter/litert/model/model.h"

namespace pith::litert {

/// The subgraph may gain tensors meanwhile, which then have no producer and no readers. Its
/// operators must stay in place.
class Dataflow {
 public:
  explicit Dataflow(const Subgraph& graph);

  const Subgraph& graph() const { return graph_; }
  const Tensor& operator[](TensorId id) const { return graph_.tensors[id]; }

  const Operator* producer(TensorId id) const;
  /// Returns null unless the producer is of that kind.
  const Operator* producer(TensorId id, Builtin builtin) const;
  /// An operator is listed once for each of its operands that the tensor is.
  std::span<const Operator* const> readers(TensorId id) const;
  /// Returns null if the tensor is an output of the subgraph too.
  const Operator* only_reader(TensorId id) const;
  bool is_output(TensorId id) const;

  /// Returns the constant that a DEQUANTIZE widens to this tensor, or null.
  const Tensor* narrow_source(TensorId id) const;

 private:
  const Subgraph& graph_;
  std::vector<const Operator*> producers_;
  std::vector<std::vector<const Operator*>> readers_;
};

/// It serves for builtins, and for the operators of the IR.
template <class Kind>
bool is_among(Kind kind, std::initializer_list<Kind> list) {
  return std::ranges::count(list, kind) > 0;
}

/// Returns the entries of a constant of i32 or i64. Any other tensor has none.
std::vector<int64_t> integers_of(const Tensor& tensor);

int64_t count_of(const Tensor& tensor);

}  // namespace pith::litert
