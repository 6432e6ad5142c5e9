#include "converter/onnx/submodel.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/model_file.h"
#include "converter/onnx/model_inputs.h"
#include "converter/onnx/opset_stamps.h"
#include "converter/onnx/string_numbering.h"
#include "converter/onnx/topology.h"
#include "converter/onnx/unsigned_products.h"
#include "converter/system/output_file.h"

namespace pith {
namespace {

/// Later stamps only add element types, and make runtimes of the day refuse a file.
constexpr int64_t widely_read_ir_version = 10;

template <class Message>
void keep_if(google::protobuf::RepeatedPtrField<Message>& list, const auto& wanted) {
  list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(wanted)), list.end());
}

Submodel::Signature signature_of(const onnx::GraphProto& graph) {
  Submodel::Signature signature;
  for (const auto& input : graph.input()) signature.inputs.push_back(input.name());
  for (const auto& output : graph.output()) signature.outputs.push_back(output.name());
  return signature;
}

Submodel::Node summary_of(const onnx::NodeProto& proto, std::string where, Topologies& topologies) {
  Submodel::Node node;
  node.inputs.assign(proto.input().begin(), proto.input().end());
  node.outputs.assign(proto.output().begin(), proto.output().end());
  node.where = std::move(where);
  node.type = operator_name(proto);
  node.reads.insert(node.inputs.begin(), node.inputs.end());
  node.reads.erase("");
  for (const auto& [attribute, graph] : subgraphs_of(proto)) {
    node.subgraphs.emplace(attribute, signature_of(*graph));
    for (const std::string_view name : topologies.of(*graph).captures) node.reads.emplace(name);
  }
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    std::vector<int64_t>& integers = node.integers[attribute.name()];
    integers.assign(attribute.ints().begin(), attribute.ints().end());
    if (attribute.has_i()) integers.push_back(attribute.i());
  }
  return node;
}

void declare(const std::string& name, const PortValue& value, onnx::ValueInfoProto& input) {
  Type type = {.element = ElementType::f32, .container = value.container};
  if (!value.tensors.empty()) type.element = value.tensors.front().element();
  if (type.is_tensor()) type = Type::tensor(type.element, value.tensors.front().shape());
  input.set_name(name);
  write_type(type, *input.mutable_type());
}

void store(const std::string& name, const Constant& values, onnx::TensorProto& tensor) {
  if (!tensor.ParseFromString(serialize(PortValue{.name = name, .tensors = {values}}))) {
    throw Error(ErrorKind::unsupported, "the tensor {:?} is larger than 2 GiB", name);
  }
}

/// Moves a tensor's bytes to the end of a data file, which has `length` bytes so far.
void store_outside(onnx::TensorProto& tensor, const std::filesystem::path& path, OutputFile& file,
                   uint64_t& length) {
  constexpr uint64_t alignment = 1 << 16;
  std::string bytes = std::move(*tensor.mutable_raw_data());
  tensor.clear_raw_data();
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair("location", path.filename().string()),
                                   std::pair("offset", std::to_string(length)),
                                   std::pair("length", std::to_string(bytes.size()))}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
  file.write(bytes);
  length += bytes.size();
}

/// Visits the tensors of a message, at any depth, whose data is still in the source's files.
void for_each_mapped(google::protobuf::Message& message,
                     FunctionRef<void(onnx::TensorProto&)> visit) {
  if (auto* tensor = dynamic_cast<onnx::TensorProto*>(&message)) {
    if (tensor->has_segment() || tensor->data_location() == onnx::TensorProto::EXTERNAL) {
      visit(*tensor);
    }
    return;
  }
  const google::protobuf::Reflection& fields = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> present;
  fields.ListFields(message, &present);
  for (const auto* field : present) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) for_each_mapped(*fields.MutableMessage(&message, field), visit);
    for (int i = 0; field->is_repeated() && i < fields.FieldSize(message, field); ++i) {
      for_each_mapped(*fields.MutableRepeatedMessage(&message, field, i), visit);
    }
  }
}

}  // namespace

/// A model that is being edited. It may hold nodes and initializers that it does not need.
struct Submodel::Draft {
  static Draft of(const std::filesystem::path& source) {
    const ModelFile file(source);
    Draft draft = {source, file.proto()};
    draft.graph().clear_input();
    for (const auto* input : true_inputs(file.proto())) *draft.graph().add_input() = *input;
    // From here on, an initializer need not be an input too.
    draft.model.set_ir_version(widely_read_ir_version);
    draft.graph().clear_node();
    draft.add_nodes(file.proto().graph(), "");
    return draft;
  }

  onnx::GraphProto& graph() { return *model.mutable_graph(); }

  void add_nodes(const onnx::GraphProto& from, const std::string& path) {
    Topologies topologies;
    for (const onnx::NodeProto* node : topologies.of(from).nodes) {
      *graph().add_node() = *node;
      nodes.push_back(summary_of(*node, path + label_of(*node), topologies));
    }
  }

  /// Follows an edit that has added nodes.
  void take_nodes_anew() {
    const onnx::GraphProto edited = graph();
    graph().clear_node();
    nodes.clear();
    add_nodes(edited, "");
  }

  void remove_inputs(const NamedValues& values) {
    const auto stays = [&](const auto& each) { return !values.contains(each.name()); };
    keep_if(*graph().mutable_input(), stays);
    keep_if(*graph().mutable_initializer(), stays);
  }

  /// Leaves only the nodes that these values need. Returns them, and all that those nodes read.
  Names keep_nodes_for(Names needed, const NamedValues& given) {
    auto protos = std::exchange(*graph().mutable_node(), {});
    std::vector<Node> all = std::exchange(nodes, {});
    for (int i = protos.size(); i-- > 0;) {
      const auto is_wanted = [&](const std::string& name) {
        return needed.contains(name) && !given.contains(name);
      };
      if (std::ranges::none_of(all[i].outputs, is_wanted)) continue;
      needed.insert(all[i].reads.begin(), all[i].reads.end());
      *graph().add_node() = std::move(protos[i]);
      nodes.push_back(std::move(all[i]));
    }
    std::ranges::reverse(nodes);
    std::reverse(graph().mutable_node()->pointer_begin(), graph().mutable_node()->pointer_end());
    return needed;
  }

  void cut(const Names& outputs, const NamedValues& given) {
    const Names needed = keep_nodes_for(outputs, given);
    remove_inputs(given);
    const auto is_needed = [&](const auto& each) { return needed.contains(each.name()); };
    keep_if(*graph().mutable_input(), is_needed);
    keep_if(*graph().mutable_initializer(), is_needed);
    for (const auto& [name, value] : given) {
      if (needed.contains(name)) declare(name, value, *graph().add_input());
    }
    graph().clear_value_info();
    graph().clear_output();
    for (const std::string& name : outputs) graph().add_output()->set_name(name);
  }

  std::filesystem::path source;
  onnx::ModelProto model;
  /// A summary of each of the graph's nodes.
  std::vector<Node> nodes;
  bool is_whole = true;
};

struct Submodel::Contents : Draft {
  Draft edited() const { return {source, model, nodes, false}; }

  Signature signature = signature_of(model.graph());
};

Submodel::Submodel(Draft draft)
    : contents_(std::make_shared<const Contents>(Contents{std::move(draft)})) {}

Submodel::Submodel(const std::filesystem::path& source) : Submodel(Draft::of(source)) {}

const std::filesystem::path& Submodel::source() const { return contents_->source; }
bool Submodel::is_whole() const { return contents_->is_whole; }
const Submodel::Signature& Submodel::signature() const { return contents_->signature; }
const std::vector<Submodel::Node>& Submodel::nodes() const { return contents_->nodes; }

Names Submodel::handed_on(size_t count) const {
  Names needed(signature().outputs.begin(), signature().outputs.end());
  for (const Node& node : nodes() | std::views::drop(count)) {
    needed.insert(node.reads.begin(), node.reads.end());
  }
  Names handed;
  for (const Node& node : nodes() | std::views::take(count)) {
    for (const std::string& name : node.outputs) {
      if (needed.contains(name)) handed.insert(name);
    }
  }
  return handed;
}

Names Submodel::variable(const Names& values) const {
  Names all(signature().inputs.begin(), signature().inputs.end());
  for (const Node& node : nodes()) {
    if (std::ranges::any_of(node.reads, [&](const auto& name) { return all.contains(name); })) {
      all.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  std::erase_if(all, [&](const std::string& name) { return !values.contains(name); });
  return all;
}

PortLabels Submodel::labels() const {
  onnx::ModelProto model = contents_->model;
  return number_strings(model).labels;
}

Submodel Submodel::numbered() const {
  Draft draft = contents_->edited();
  number_strings(draft.model);
  Topologies topologies;
  for (int i = 0; i < draft.graph().node_size(); ++i) {
    draft.nodes[i] = summary_of(draft.graph().node(i), draft.nodes[i].where, topologies);
  }
  return Submodel(std::move(draft));
}

Submodel Submodel::with_strings(const Names& inputs) const {
  Draft draft = contents_->edited();
  for (onnx::ValueInfoProto& input : *draft.graph().mutable_input()) {
    if (!inputs.contains(input.name())) continue;
    input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::STRING);
  }
  return Submodel(std::move(draft));
}

Submodel Submodel::taking(const std::map<std::string, std::vector<int64_t>>& shapes) const {
  Draft draft = contents_->edited();
  bool contradicts = false;
  for (onnx::ValueInfoProto& input : *draft.graph().mutable_input()) {
    const auto given = shapes.find(input.name());
    if (given == shapes.end() || !input.type().tensor_type().has_shape()) continue;
    auto& sizes = *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (int axis = 0; axis < std::min<int64_t>(sizes.size(), given->second.size()); ++axis) {
      const int64_t declared = sizes[axis].dim_value();
      if (declared <= 0 || given->second[axis] == declared) continue;
      sizes[axis].Clear();
      contradicts = true;
    }
  }
  if (!contradicts) return *this;
  draft.graph().clear_value_info();
  for (onnx::ValueInfoProto& output : *draft.graph().mutable_output()) output.clear_type();
  return Submodel(std::move(draft));
}

Submodel Submodel::with_older_stamps() const {
  Draft draft = contents_->edited();
  lower_opset_stamps(draft.model);
  return Submodel(std::move(draft));
}

std::optional<Submodel> Submodel::with_unsigned_products() const {
  Draft draft = contents_->edited();
  if (!make_products_unsigned(draft.model)) return std::nullopt;
  draft.take_nodes_anew();
  return Submodel(std::move(draft));
}

Submodel Submodel::altered(const Alteration& alteration) const {
  Draft draft = contents_->edited();
  alter(draft.model, alteration);
  draft.take_nodes_anew();
  return Submodel(std::move(draft));
}

Submodel Submodel::overridden(const Module& module, const NamedValues& constants) const {
  Draft draft = contents_->edited();
  draft.remove_inputs(constants);
  for (const auto& [name, value] : constants) {
    store(name, value.tensors.front(), *draft.graph().add_initializer());
  }
  for (onnx::ValueInfoProto& input : *draft.graph().mutable_input()) {
    const auto port = std::ranges::find(module.inputs, input.name(), &Module::Input::name);
    if (port == module.inputs.end()) continue;
    const Type& type = module.body().argument(port - module.inputs.begin()).type;
    // The module may take pixels in its place.
    const bool is_same = static_cast<int>(type.element) == input.type().tensor_type().elem_type();
    if (!type.is_tensor() || !type.ranked() || !is_same) continue;
    auto& sizes = *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (int axis = 0; axis < std::ssize(*type.shape); ++axis) {
      auto& size = axis < sizes.size() ? sizes[axis] : *sizes.Add();
      if (const auto fixed = type.size(axis).constant()) size.set_dim_value(*fixed);
    }
  }
  return Submodel(std::move(draft));
}

Submodel Submodel::part(const Names& outputs, const NamedValues& given) const {
  Draft draft = contents_->edited();
  draft.cut(outputs, given);
  return Submodel(std::move(draft));
}

Submodel Submodel::subgraph(size_t node, const std::string& attribute,
                            const NamedValues& given) const {
  const auto graphs = subgraphs_of(contents_->model.graph().node(static_cast<int>(node)));
  const onnx::GraphProto& graph =
      *std::ranges::find(graphs, attribute, [](const auto& each) { return each.first; })->second;
  Topologies topologies;
  const std::vector<std::string_view>& captures = topologies.of(graph).captures;
  const std::vector<std::string> outputs = signature_of(graph).outputs;

  Draft draft = contents_->edited();
  draft.cut({captures.begin(), captures.end()}, given);
  draft.graph().mutable_initializer()->MergeFrom(graph.initializer());
  draft.graph().mutable_sparse_initializer()->MergeFrom(graph.sparse_initializer());
  draft.add_nodes(graph, fmt::format("{} > {} > ", nodes()[node].where, attribute));
  draft.cut({outputs.begin(), outputs.end()}, given);
  return Submodel(std::move(draft));
}

Imported Submodel::import(const ImportOptions& options) const {
  ModelFile file(source());
  file.proto() = contents_->model;
  return import_onnx(file, options);
}

void Submodel::save(const std::filesystem::path& path) const {
  constexpr uint64_t most_inside = uint64_t{1} << 30;
  const std::filesystem::path data_path = path.string() + ".data";
  OutputFile data(data_path);
  TensorReader reader(source());
  onnx::ModelProto model = contents_->model;
  uint64_t inside = 0;
  uint64_t outside = 0;
  for_each_mapped(model, [&](onnx::TensorProto& tensor) {
    store(std::string(tensor.name()), reader.read(tensor), tensor);
    inside += tensor.raw_data().size();
    if (inside > most_inside && tensor.raw_data().size() > 1024) {
      store_outside(tensor, data_path, data, outside);
    }
  });
  write_file(path, model.SerializeAsString());
  if (outside > 0) data.commit();
}

}  // namespace pith
