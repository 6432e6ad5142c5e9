#include "runtime_stub/model/kernel_choice.h"

#include <bitset>

namespace pith::runtime {
namespace {

void choose_kernel(const LoadedModel& model, LoadedModel::Node& node) {
  std::vector<Tensor> unshaped(node.operands.size());
  std::vector<const Tensor*> inputs(node.operands.size());
  for (size_t position = 0; position < inputs.size(); ++position) {
    const ValueId value = node.operands[position];
    if (value < model.constants.size()) {
      inputs[position] = &model.constants[value].tensor;
    } else if (value != no_value) {
      unshaped[position].element = model.values[value].element;
      inputs[position] = &unshaped[position];
      node.has_variable_weights |= info(node.op).packed_operands.contains(position);
    }
  }
  node.variant = choose_variant(node.op, {node.attributes, inputs});
}

}  // namespace

Status choose_kernels(LoadedModel& model) {
  std::string missing;
  std::bitset<operator_count> named;
  for (LoadedModel::Node& node : model.nodes) {
    if (has(node.op, trait::control)) continue;
    if (find_kernel(node.op) != nullptr) {
      choose_kernel(model, node);
    } else if (const auto op = static_cast<size_t>(node.op); !named[op]) {
      named[op] = true;
      missing.append(", ").append(node.name);
    }
  }
  if (missing.empty()) return {};
  return Status::error(StatusCode::unsupported,
                       "this runtime was linked for other models, and lacks: %s",
                       missing.c_str() + 2);
}

}  // namespace pith::runtime
