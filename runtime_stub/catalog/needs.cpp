#include "runtime_stub/catalog/needs.h"

#include <algorithm>

#include "runtime_stub/catalog/catalog.h"
#include "runtime_stub/kernels/activation.h"
#include "runtime_stub/kernels/neural/thin_multiplier.h"

namespace pith::runtime {
namespace {

class Needs {
 public:
  explicit Needs(const Model& model) : model_(model) {
    need(Part::demands, !model.demands.empty());
    need(Part::states, !model.states.empty());
    need(Part::control_flow, model.subgraphs.size() > 1);
    for (const auto* ports : {&model.inputs, &model.outputs}) {
      for (const Model::Port& port : *ports) {
        need(Part::container_ports, port.type.container != Container::tensor);
      }
    }
    for (const Model::Node& node : model.nodes) add(node);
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

  void add(const Model::Node& node) {
    const OperatorInfo& row = info(node.op);
    for (size_t position = 0; position < node.operands.size(); ++position) {
      if (!row.packed_operands.contains(position)) continue;
      const Tensor* weights = panels(node.operands[position]);
      need(Part::plain_weights, weights == nullptr);
      need(Part::narrow_weights, weights && weights->encoding->storage != ElementType::f32);
      need(Part::curved_activations, !is_clamp(read_activation(node.attributes).function));
    }
    need(Part::plain_weights, node.op == Op::matmul || node.op == Op::attention);
    need(Part::any_reductions, row.has(trait::reduction) && !is_float(node.operands[0]));
    if (node.op == Op::conv || node.op == Op::quantized_conv || node.op == Op::conv_transpose) {
      need(Part::any_convolutions, !is_float(node.operands[1]));
      add_convolution(node);
    }
  }

  /// A convolution does without any of these, but more slowly.
  void add_convolution(const Model::Node& node) {
    const Tensor* weights = panels(node.operands[1]);
    if (weights == nullptr) {
      for (const Part part :
           {Part::winograd, Part::small_groups, Part::wide_depthwise, Part::few_channels}) {
        need(part, true);
      }
      return;
    }
    const Shape& shape = weights->shape;
    const auto window = shape.range(1, shape.size() - 1);
    const auto strides = node.attributes.integers("strides");
    const int64_t groups = std::max<int64_t>(node.attributes.integer("groups"), 1);
    const bool is_depthwise = shape[0] == groups && shape.back() == 1;
    need(Part::winograd, groups == 1 && std::ranges::count(window, 3) == 2 &&
                             std::ranges::count(strides, 1) + 1 >= std::ssize(strides));
    need(Part::small_groups, groups > 1 && !is_depthwise);
    need(Part::wide_depthwise,
         is_depthwise && std::ranges::any_of(window, [](int64_t taps) { return taps > 3; }));
    need(Part::few_channels, groups == 1 && shape[0] <= ThinMultiplier::most_channels);
  }

  const Model& model_;
};

}  // namespace

PartSet needed_parts(const Model& model) { return Needs(model).parts; }

Status gather_parts(Model& model) {
  const PartSet needed = needed_parts(model);
  std::string missing;
  for (size_t part = 0; part < needed.size(); ++part) {
    if (!needed[part]) continue;
    if (const auto add = catalog().parts[part]) {
      add(model.parts);
    } else {
      missing.append(missing.empty() ? "" : ", ").append(part_names[part]);
    }
  }
  if (missing.empty()) return {};
  return Status::error(StatusCode::unsupported, "the model needs parts that this runtime lacks: %s",
                       missing.c_str());
}

}  // namespace pith::runtime
