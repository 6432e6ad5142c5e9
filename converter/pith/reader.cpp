#include "converter/pith/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/interface.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/ir/queries.h"
#include "runtime_stub/kernels/quantized/int8_gemm.h"

namespace pith {
namespace {

using runtime::LoadedModel;

void read_input(const Model& model, size_t index, std::span<const int64_t> given, Module& module) {
  const LoadedModel::Port& port = model.get()->inputs[index];
  Module::Input input = {port.name};
  if (port.default_constant != runtime::no_value) {
    input.default_value = read_constant(model, port.default_constant);
  }
  Type type = {.element = port.type.element, .container = port.type.container};
  if (port.has_rank || !given.empty()) type.shape.emplace();
  for (size_t axis = 0; axis < std::max(port.sizes.size(), given.size()); ++axis) {
    const int64_t fixed = port.has_rank ? port.sizes[axis] : LoadedModel::Port::unknown;
    const int64_t size = given.empty() ? fixed : std::max(fixed, given[axis]);
    const char* name = port.has_rank ? port.size_names[axis] : "";
    type.shape->push_back(size >= 0 ? Size(size) : module.sizes().dimension(name));
    if (port.has_rank && fixed < 0 && port.most_sizes[axis] >= 0) {
      input.ranges[axis] = {port.least_sizes[axis], port.most_sizes[axis]};
    }
  }
  if (port.state != LoadedModel::Port::stateless) {
    const LoadedModel::State& state = model.get()->states[port.state];
    type.element = state.element(port);
    type.shape = state.stored(*type.shape);
  }
  module.add_input(std::move(input), std::move(type));
}

void read_state(const LoadedModel& file, const LoadedModel::State& stored, Module& module) {
  const auto size_at = [&](size_t input, size_t axis) -> std::optional<Size> {
    if (input >= module.inputs.size()) return std::nullopt;
    const Type type = input_type(module, input);
    return type.ranked() && axis < type.rank() ? std::optional(type.size(axis)) : std::nullopt;
  };
  Sizes shape;
  run_size_program(stored.initial_shape, size_at, shape);
  Module::State state = {
      stored.input, stored.output, {shape.begin(), shape.end()}, stored.ignores_empty};
  if (stored.grows()) state.growing_axis = stored.growing_axis;
  if (stored.is_narrow()) state.port_element = file.inputs[stored.input].type.element;
  state.window = stored.window;
  module.states.push_back(std::move(state));
}

/// Keeps the integers of weights with 8 bits per channel, which products may need.
Constant read_bytes(const runtime::Tensor& tensor, const std::shared_ptr<const void>& owner) {
  const Encoding& encoding = *tensor.encoding;
  const int64_t columns = tensor.count() / tensor.shape[0];
  const auto unpack = [&tensor, columns, owner](int64_t first, int64_t count, void* destination) {
    const int64_t panel_bytes = tensor.encoding->panel_bytes(columns);
    for (int64_t i = 0; i < count; ++i) {
      const auto [row, column] = std::div(first + i, columns);
      const int64_t word = column / 4 * panel_rows + row % panel_rows;
      static_cast<int8_t*>(destination)[i] =
          tensor.as<const int8_t>()[row / panel_rows * panel_bytes + 4 * word + column % 4];
    }
  };
  Shape block = tensor.shape;
  Shape counts(block.size(), 1);
  std::swap(block[0], counts[0]);
  const auto reals = [&](const std::byte* data) {
    return Constant::view(encoding.parameter_type, counts, data, owner).as_floats();
  };
  Quantization quantization{Constant::derived(ElementType::i8, tensor.shape, unpack), block,
                            reals(encoding.scales)};
  if (encoding.minimums != nullptr) quantization.minimums = reals(encoding.minimums);
  if (encoding.zero_points != nullptr) {
    quantization.zero_points = Constant::view(ElementType::i8, counts, encoding.zero_points, owner);
  }
  return Constant::dequantized(std::move(quantization));
}

class GraphReader {
 public:
  GraphReader(const LoadedModel& file, StoredGraph& graph) : file_(file), graph_(graph) {}

  void read(const LoadedModel::Subgraph& subgraph, Builder& builder, const Values& arguments) {
    builder.folding = false;
    for (size_t i = 0; i < arguments.size(); ++i)
      graph_.values[subgraph.arguments[i]] = arguments[i];
    for (const runtime::NodeId id : subgraph.nodes) {
      const LoadedModel::Node& stored = file_.nodes[id];
      builder.origins.clear();
      if (*stored.origin != '\0') builder.origins = {graph_.module->intern(stored.origin)};
      emit(stored, builder);
      graph_.nodes[id] = builder.region().last();
      define_results(stored, *graph_.nodes[id]);
    }
    if (!builder.region().fails()) builder.yield(values(subgraph.results));
  }

 private:
  Values values(std::span<const runtime::ValueId> ids) const {
    Values list;
    for (const runtime::ValueId id : ids) {
      list.push_back(id != runtime::no_value ? graph_.values[id] : nullptr);
    }
    return list;
  }

  /// What inference could not type, or typed otherwise, is as the file declares it.
  void define_results(const LoadedModel::Node& stored, Node& node) {
    for (size_t i = 0; i < stored.results.size(); ++i) {
      const auto [element, container] = file_.values[stored.results[i]];
      const Type declared = {.element = element, .container = container};
      Value& result = i < node.outputs().size() ? node.output(i) : node.add_output(declared);
      if (result.element() != element || result.type.container != container) result.type = declared;
      graph_.values[stored.results[i]] = &result;
    }
  }

  void emit(const LoadedModel::Node& stored, Builder& builder) {
    const Values operands = values(stored.operands);
    if (stored.op == Op::if_) return emit_if(stored, operands, builder);
    if (stored.op == Op::while_) return emit_while(stored, operands, builder);
    try {
      if (!has(stored.op, trait::control)) {
        builder.emit_all(stored.op, operands, stored.attributes);
        return;
      }
    } catch (const TypeError& error) {
      if (graph_.failure.empty())
        graph_.failure = fmt::format("{}: {}", stored.origin, error.what());
    }
    Node& node = graph_.module->make_node(stored.op, operands, stored.attributes);
    node.origins = builder.origins;
    node.move_to(builder.region(), nullptr);
  }

  /// Where the sizes decide the condition, the other branch says nothing.
  void emit_if(const LoadedModel::Node& stored, const Values& operands, Builder& builder) {
    const std::optional<std::vector<Size>> truth = contents_of(*operands[0]);
    std::optional<size_t> taken;
    if (truth && truth->size() == 1 && truth->front().is_constant()) taken = truth->front() == 0;
    Node& node = graph_.module->make_node(Op::if_, operands);
    for (size_t side = 0; side < 2; ++side) {
      const std::string earlier_failure = graph_.failure;
      node.add_region(
          builder.closed(node.inputs().subspan(1), [&](Builder& inner, const Values& given) {
            read(file_.subgraphs[stored.subgraphs[side]], inner, given);
          }));
      if (taken.value_or(side) != side) graph_.failure = earlier_failure;
    }
    builder.insert(node);
    if (!taken || node.region(*taken).fails()) return;
    for (Value* result : node.outputs()) {
      result->type = node.region(*taken).results()[result->index()]->type;
    }
  }

  void emit_while(const LoadedModel::Node& stored, const Values& operands, Builder& builder) {
    const std::string earlier_failure = graph_.failure;
    const auto condition = [&](Builder& inner, const Values& arguments) {
      read(file_.subgraphs[stored.subgraphs[0]], inner, arguments);
    };
    const auto body = [&](Builder& inner, const Values& arguments) {
      graph_.failure = earlier_failure;
      read(file_.subgraphs[stored.subgraphs[1]], inner, arguments);
    };
    builder.emit_while(operands, stored.results.size(), condition, body, memories_[&stored]);
  }

  const LoadedModel& file_;
  StoredGraph& graph_;
  std::map<const LoadedModel::Node*, Builder::LoopMemory> memories_;
};

}  // namespace

StoredGraph read_graph(const Model& model, const InputSizes& sizes) {
  const LoadedModel& file = *model.get();
  StoredGraph graph = {.module = read_interface(model, sizes),
                       .values = std::vector<Value*>(file.values.size()),
                       .nodes = std::vector<Node*>(file.nodes.size())};
  Module& module = *graph.module;
  for (size_t index = 0; index < file.constants.size(); ++index) {
    graph.values[index] = &module.constant(read_constant(model, index));
  }
  Builder builder(module.body());
  GraphReader(file, graph).read(file.subgraphs.front(), builder, module.body().arguments());
  return graph;
}

std::unique_ptr<Module> read_interface(const Model& model, const InputSizes& sizes) {
  auto module = std::make_unique<Module>();
  const LoadedModel& file = *model.get();
  for (size_t index = 0; index < file.inputs.size(); ++index) {
    read_input(model, index, sizes.empty() ? std::span<const int64_t>() : sizes[index], *module);
  }
  for (const LoadedModel::Port& port : file.outputs) module->output_names.emplace_back(port.name);
  for (const LoadedModel::State& state : file.states) read_state(file, state, *module);
  for (const auto& [key, value] : file.metadata) module->metadata.emplace_back(key, value);
  module->math = file.math;
  module->allows_infinity = file.allows_infinity;
  return module;
}

Constant read_constant(const Model& model, size_t index) {
  const runtime::Tensor& tensor = model.get()->constants[index].tensor;
  if (tensor.container != Container::tensor) {
    throw Error(ErrorKind::unsupported, "the IR has no constant sequences or optionals");
  }
  model.get()->retain();
  const std::shared_ptr<const pith_model> owner(model.get(), std::mem_fn(&pith_model::release));
  if (tensor.encoding == nullptr) {
    return Constant::view(tensor.element, tensor.shape, tensor.data, owner);
  }
  if (runtime::has_int8_panels(tensor)) return read_bytes(tensor, owner);
  const auto decode = [&tensor, owner](int64_t first, int64_t count, void* destination) {
    const int64_t columns = tensor.count() / tensor.shape[0];
    std::vector<float> row(columns);
    auto* next = static_cast<float*>(destination);
    for (const int64_t end = first + count; first < end;) {
      decode_row(*tensor.encoding, tensor.data, columns, first / columns, row.data());
      const int64_t length = std::min(end - first, columns - first % columns);
      next = std::copy_n(row.begin() + first % columns, length, next);
      first += length;
    }
  };
  return Constant::derived(ElementType::f32, tensor.shape, decode);
}

}  // namespace pith
