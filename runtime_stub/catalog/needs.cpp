#include "runtime_stub/catalog/needs.h"

#include <algorithm>

#include "runtime_stub/catalog/catalog.h"
#include "runtime_stub/kernels/activation.h"
#include "runtime_stub/kernels/gemm/skinny_gemm.h"

namespace pith::runtime {
namespace {

class Needs {
 public:
  explicit Needs(const LoadedModel& model) : model_(model) {
    need(Part::constraints, !model.constraints.empty());
    need(Part::states, !model.states.empty());
    need(Part::control_flow, model.subgraphs.size() > 1);
    for (const auto* ports : {&model.inputs, &model.outputs}) {
      for (const LoadedModel::Port& port : *ports) {
        need(Part::container_ports, port.type.container != Container::tensor);
      }
    }
    for (const LoadedModel::Node& node : model.nodes) add(node);
  }

  PartSet parts;

 private:
  void need(Part part, bool condition) { parts |= PartSet(condition) << static_cast<size_t>(part); }

  bool is_float(ValueId value) const { return model_.values[value].element == ElementType::f32; }

  /// Null unless it is a constant in panels.
  const Tensor* panels(ValueId value) const {
    if (value >= model_.constants.size()) return nullptr;
    const Tensor& tensor = model_.constants[value].tensor;
    return tensor.encoding != nullptr ? &tensor : nullptr;
  }

  void add(const LoadedModel::Node& node) {
    const OperatorInfo& row = info(node.op);
    for (size_t position = 0; position < node.operands.size(); ++position) {
      if (!row.packed_operands.contains(position)) continue;
      const Tensor* weights = panels(node.operands[position]);
      need(Part::plain_weights, weights == nullptr);
      need(Part::narrow_weights, weights && weights->encoding->storage != ElementType::f32);
    }
    need(Part::curved_activations,
         node.op != Op::activation && !is_clamp(read_activation(node.attributes).function));
    need(Part::plain_weights, node.op == Op::matmul || node.op == Op::attention);
    need(Part::any_reductions, row.has(trait::reduction) && !is_float(node.operands[0]));
    if (node.op == Op::conv || node.op == Op::quantized_conv || node.op == Op::conv_transpose) {
      need(Part::any_convolutions, !is_float(node.operands[1]));
      add_convolution(node);
    }
  }

  /// Each method that the kernel could choose for some size of the input.
  void add_convolution(const LoadedModel::Node& node) {
    const Tensor* weights = panels(node.operands[1]);
    if (weights == nullptr) {
      for (const Part part :
           {Part::winograd, Part::small_groups, Part::wide_depthwise, Part::few_channels}) {
        need(part, true);
      }
      return;
    }
    const Shape& shape = weights->shape;
    const int64_t groups = std::max<int64_t>(node.attributes.integer("groups"), 1);
    const bool is_depthwise = shape[0] == groups && shape.back() == 1;
    const auto window = shape.range(1, shape.size() - 1);
    const auto is_one = [&](const char* list, size_t axis) {
      const std::span values = node.attributes.integers(list);
      return axis >= values.size() || values[axis] == 1;
    };
    int plain_axes = 0;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      plain_axes += window[axis] == 3 && is_one("strides", axis) && is_one("dilations", axis);
    }
    need(Part::winograd, groups == 1 && plain_axes == 2 && node.op != Op::conv_transpose);
    need(Part::small_groups, groups > 1 && !is_depthwise);
    need(Part::wide_depthwise,
         is_depthwise && std::ranges::any_of(window, [](int64_t taps) { return taps > 3; }));
    need(Part::few_channels, groups == 1 && shape[0] <= SkinnyGemm::most_channels);
  }

  const LoadedModel& model_;
};

}  // namespace

PartSet needed_parts(const LoadedModel& model) { return Needs(model).parts; }

Status meet_needs(LoadedModel& model) {
  std::string missing;
  std::bitset<operator_count> seen;
  for (const LoadedModel::Node& node : model.nodes) {
    if (has(node.op, trait::control) || find_kernel(node.op) != nullptr) continue;
    if (!seen[static_cast<size_t>(node.op)]) missing.append(", ").append(node.name);
    seen[static_cast<size_t>(node.op)] = true;
  }
  const PartSet needed = needed_parts(model);
  for (size_t part = 0; part < needed.size(); ++part) {
    if (!needed[part]) continue;
    if (const auto add = catalog().parts[part]) {
      add(model.parts);
    } else {
      missing.append(", ").append(part_names[part]);
    }
  }
  if (missing.empty()) return {};
  return Status::error(StatusCode::unsupported,
                       "this runtime was linked for other models, and lacks: %s",
                       missing.c_str() + 2);
}

}  // namespace pith::runtime
