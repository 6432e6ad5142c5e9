#include "converter/litert/aliasing.h"

#include "converter/litert/model/splice.h"
#include "optimizer/ir/queries.h"

namespace pith::litert {
namespace {

using enum Builtin;

bool is_view(const Operator* op) {
  return op != nullptr && is_among(op->builtin, {reshape, squeeze, expand_dims, bitcast});
}

bool overwrites(const Operator* op) {
  return op != nullptr && is_among(op->builtin, {add, sub, mul, div, softmax});
}

/// Whether the tensor has one reader, but is a view of one that has several and no memory of its
/// own.
bool hides_readers(TensorId id, const Dataflow& flow) {
  if (flow.only_reader(id) == nullptr) return false;
  while (flow.only_reader(id) != nullptr) {
    if (!is_view(flow.producer(id))) return false;
    id = flow.producer(id)->inputs[0];
  }
  // The subgraph's inputs and outputs, and its constants, share with nothing before them.
  const Operator* source = flow.producer(id);
  const bool is_shared_view = is_view(source) && flow.producer(source->inputs[0]) != nullptr;
  return !flow.is_output(id) && (is_shared_view || overwrites(source));
}

/// Both delegates take a transpose that moves nothing, as long as it has two axes.
TensorId copied(TensorId id, Splice& splice) {
  const TensorId copy = splice.like(id);
  const int64_t rank = std::ssize(splice.shape(id));
  if (rank < 2 || rank > 6) {
    splice.emit({cast, {id}, {}, {copy}});
  } else {
    splice.emit({transpose, {id, splice.words(consecutive(0, rank))}, {}, {copy}});
  }
  return copy;
}

void read_copies(const Operator& op, Splice& splice) {
  if (!overwrites(&op)) return;
  Operator safe = op;
  for (TensorId& id : safe.inputs) {
    const Tensor& result = splice[op.outputs[0]];
    const bool may_fit = result.is_dynamic() || count_of(splice[id]) == count_of(result);
    if (may_fit && hides_readers(id, splice.flow())) id = copied(id, splice);
  }
  if (safe.inputs != op.inputs) splice.emit(std::move(safe));
}

}  // namespace

void copy_shared_operands(Subgraph& graph) { apply(read_copies, graph); }

}  // namespace pith::litert
