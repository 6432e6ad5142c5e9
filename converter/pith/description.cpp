#include "converter/pith/description.h"

#include <fmt/format.h>

#include "converter/pith/constraints.h"
#include "converter/pith/reader.h"
#include "converter/ports/integer_ports.h"

namespace pith {
namespace {

using runtime::LoadedModel;

std::vector<PortDescription> describe(const std::vector<LoadedModel::Port>& stored,
                                      const Model& model,
                                      LabelsView (Model::*labels)(size_t) const) {
  std::vector<PortDescription> ports;
  for (const LoadedModel::Port& port : stored) {
    ports.push_back({port.name, runtime::describe(port), port.type.element,
                     port.default_constant != runtime::no_value,
                     copy_of((model.*labels)(ports.size()))});
  }
  return ports;
}

/// A node's data are its first operand that is no constant, or else its first.
StoredModel::TypedOperators describe(const LoadedModel::Node& node, const LoadedModel& file) {
  std::vector<ElementType> types;
  for (const runtime::ValueId id : node.operands) {
    if (id != runtime::no_value && id >= file.constants.size()) {
      types.push_back(file.values[id].element);
    }
  }
  if (types.empty()) {
    const bool has_first = !node.operands.empty() && node.operands[0] != runtime::no_value;
    types.push_back(has_first ? file.values[node.operands[0]].element : ElementType::none);
  }
  const size_t operands = types.size();
  for (const runtime::ValueId id : node.results) types.push_back(file.values[id].element);
  return {.name = name_of(node.op),
          .operand = types[0],
          .result = operands < types.size() ? types[operands] : ElementType::none,
          .uses_floats = std::ranges::any_of(
              types, [](ElementType x) { return is_real(x); }),
          .first = node.origin};
}

/// A layer reads its weights under one name in any arithmetic, so that `diff` pairs them. The bias
/// of an integer product is in units of its own, and is no other layer's.
std::string_view reader_name(const LoadedModel::Node& node, size_t operand) {
  const std::string_view name = node.name;
  const bool is_integer = has(node.op, trait::integer_product);
  if (is_integer && operand != 1) return name;
  if (node.op == Op::integer_depthwise) return name_of(Op::conv);
  const bool has_prefix = is_integer || has(node.op, trait::half_product) ||
                          node.op == Op::quantized_conv || node.op == Op::quantized_dense ||
                          node.op == Op::blockwise_dense;
  return has_prefix ? name.substr(name.find('_') + 1) : name;
}

/// Returns the weights of an integer_depthwise as a conv has them, or as they are if they do not
/// fit the window.
Constant depthwise_filters(const Constant& stored, std::span<const int64_t> window) {
  const Shape& shape = stored.shape();
  if (window.size() != 2 || shape.size() != 4 || stored.element() != ElementType::f32 ||
      window[0] < 1 || (window[0] - 1) / 4 >= shape[1] || window[1] != shape[2] || shape[3] != 4) {
    return stored;
  }
  const int64_t height = window[0];
  const int64_t width = window[1];
  const int64_t groups = (height + 3) / 4;
  const std::vector<double> terms = stored.reals();
  std::vector<double> sums(shape[0] * height * width);
  for (int64_t index = 0; index < std::ssize(terms); ++index) {
    const auto [channel, group] = std::div(index / 4 / width, shape[1]);
    const int64_t line = group % groups * 4 + index % 4;
    if (line < height) sums[(channel * height + line) * width + index / 4 % width] += terms[index];
  }
  return Constant::of_reals(ElementType::f32, {shape[0], height, width, 1}, sums);
}

std::string encoding_of(const runtime::Tensor& tensor) {
  if (tensor.encoding == nullptr) return name_of(tensor.element);
  const Encoding& encoding = *tensor.encoding;
  const std::string elements = encoding.levels != nullptr ? "lut4"
                               : encoding.high_bits != 0  ? fmt::format("i{}", encoding.bits())
                                                          : name_of(encoding.storage);
  std::string text = elements + " in panels";
  if (is_real(encoding.storage)) return text;
  const bool has_blocks = encoding.blocks(tensor.count() / tensor.shape[0]) > 1;
  return text + (has_blocks ? fmt::format(", blocks of {}", encoding.block) : ", by channel");
}

}  // namespace

StoredModel describe(const Model& model) {
  const LoadedModel& file = *model.get();
  const std::unique_ptr<Module> interface = read_interface(model);
  std::vector<ShapeConstraint> constraints;
  for (const auto& [program, origin] : file.constraints) constraints.push_back({program, origin});

  StoredModel stored = {.inputs = describe(file.inputs, model, &Model::input_labels),
                        .outputs = describe(file.outputs, model, &Model::output_labels),
                        .converter_version = file.converter_version,
                        .converter_options = file.converter_options,
                        .constraints = describe_constraints(*interface, constraints),
                        .states = describe_states(*interface)};
  for (const LoadedModel::Node& node : file.nodes) stored.add(describe(node, file));
  for (const auto& [key, value] : file.metadata) stored.metadata[key] = value;
  for (auto [side, ports] : {std::pair("input", &stored.inputs), {"output", &stored.outputs}}) {
    for (PortDescription& port : *ports) {
      port.scale = noted_grid(stored.metadata, side, port.name, port.element);
    }
  }

  for (const auto& [a, b] : file.equal_axes) {
    stored.constraints.push_back({fmt::format("{}[{}] = {}[{}]", file.inputs[a.input].name, a.axis,
                                              file.inputs[b.input].name, b.axis)});
  }
  return stored;
}

std::vector<StoredWeight> read_weights(const Model& model) {
  const LoadedModel& file = *model.get();
  std::vector<StoredWeight> weights;
  for (const auto& [tensor, encoding, bytes] : file.constants) {
    weights.push_back({"", {}, encoding_of(tensor), bytes, read_constant(model, weights.size())});
  }
  for (const LoadedModel::Port& input : file.inputs) {
    if (input.default_constant == runtime::no_value) continue;
    weights[input.default_constant].readers.push_back(fmt::format("default of {}", input.name));
  }
  for (const LoadedModel::Node& node : file.nodes) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const runtime::ValueId value = node.operands[i];
      if (value >= weights.size()) continue;
      Constant& values = weights[value].values;
      if (node.op == Op::integer_depthwise && i == 1 && weights[value].readers.empty()) {
        values = depthwise_filters(values, node.attributes.integers("window"));
      }
      weights[value].add_reader(node.origin, reader_name(node, i), i);
    }
  }
  for (const LoadedModel::Subgraph& graph : file.subgraphs) {
    for (size_t i = 0; i < graph.results.size(); ++i) {
      if (graph.results[i] >= weights.size()) continue;
      weights[graph.results[i]].readers.push_back(
          &graph == &file.subgraphs.front() ? fmt::format("output {}", file.outputs[i].name)
                                            : fmt::format("result {} of a subgraph", i));
    }
  }
  return weights;
}

}  // namespace pith
