// LiteRT starts with the side, delegated or not, of the first operator. It schedules all that this
// side can run, and then turns to the other. So an operator lies in the first turn of its own side
// that is no earlier than those of its operands.
#include "converter/litert/delegates/partitions.h"

#include <algorithm>

#include "converter/litert/model/dataflow.h"

namespace pith::litert {

bool may_have_effect(const Operator& op) {
  using enum Builtin;
  return is_among(op.builtin, {if_, while_, call_once, var_handle, read_variable, assign_variable});
}

std::vector<Partition> partitions(const Subgraph& graph, const std::vector<bool>& is_taken) {
  std::vector<size_t> written_in(graph.tensors.size());
  size_t last_effect = 0;
  std::vector<Partition> turns;
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    const Operator& op = graph.operators[index];
    size_t turn = may_have_effect(op) ? last_effect : 0;
    for (const TensorId id : op.inputs) turn = std::max(turn, written_in[id]);
    if ((turn % 2 == 0) != (is_taken[index] == is_taken[0])) ++turn;
    for (const TensorId id : op.outputs) written_in[id] = turn;
    if (may_have_effect(op)) last_effect = turn;
    turns.resize(std::max(turns.size(), turn + 1));
    if (is_taken[index]) turns[turn].push_back(index);
  }
  std::erase(turns, Partition());
  return turns;
}

}  // namespace pith::litert
