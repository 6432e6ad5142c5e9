#include "converter/onnx/graph_import.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/onnx/dispatch.h"
#include "converter/onnx/node_import.h"
#include "converter/onnx/sparse_tensor.h"

namespace pith {

Site& Site::inner(const void* message) {
  std::unique_ptr<Site>& site = inner_sites[message];
  if (site == nullptr) site = std::make_unique<Site>();
  return *site;
}

void check_subgraph_depth(int depth) {
  if (depth <= limits::subgraph_depth) return;
  throw Error(ErrorKind::unsupported, "subgraphs nest deeper than the limit of {}",
              limits::subgraph_depth);
}

void check_function_depth(int depth) {
  if (depth <= limits::function_depth) return;
  throw Error(ErrorKind::unsupported, "function calls nest deeper than the limit of {}",
              limits::function_depth);
}

void check_node_count(int64_t count) {
  if (count <= limits::nodes) return;
  throw Error(ErrorKind::unsupported,
              "with its functions inlined, the model has more than the limit of {} nodes",
              limits::nodes);
}

GraphImport::GraphImport(ModelImport& model, ConverterScope& scope, Site& site, Region& body)
    : model_(model), scope_(scope), site_(site), builder_(body) {}

GraphImport::GraphImport(const GraphImport& outer, ConverterScope& scope, Site& site,
                         Builder builder, std::string path)
    : model_(outer.model_),
      scope_(scope),
      site_(site),
      builder_(std::move(builder)),
      path_(std::move(path)),
      subgraph_depth_(outer.subgraph_depth_),
      function_depth_(outer.function_depth_),
      may_never_run_(outer.may_never_run_) {}

std::string GraphImport::within(std::string_view part) const {
  return path_.empty() ? std::string(part) : fmt::format("{} > {}", path_, part);
}

Values GraphImport::import_graph(const onnx::GraphProto& graph) {
  const Topology& topology = model_.topologies.of(graph);
  annotation_lists_ = {&graph.output(), &graph.value_info()};
  TensorReader& tensors = model_.file.tensors();
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (!topology.given_and_read.contains(tensor.name())) continue;
    define_initializer(tensor.name(), &tensor,
                       [&] { return &builder_.constant(tensors.read(tensor)); });
  }
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
    if (!topology.given_and_read.contains(tensor.values().name())) continue;
    define_initializer(tensor.values().name(), &tensor,
                       [&] { return &import_sparse(tensor, tensors, builder_); });
  }
  return import_body(topology);
}

void GraphImport::define_initializer(std::string_view name, const void* message,
                                     FunctionRef<Value*()> read) {
  if (scope_.defines(name)) return;
  Value*& value = model_.initializers[message];
  try {
    // Only a constant outlives the region for which it was made.
    if (value == nullptr || value->constant() == nullptr) value = read();
    if (value->name.empty()) value->name = name;
  } catch (const Error& error) {
    model_.diagnostics.report(within(fmt::format("initializer {:?}", name)), error);
  }
  scope_.define(name, {.value = value, .poisoned = value == nullptr});
}

Values GraphImport::import_body(const Topology& topology) {
  if (!topology.faults.empty()) {
    survey(model_, scope_.frame(), topology, path_);
    throw Poisoned();
  }
  check_node_count(model_.node_count += std::ssize(topology.nodes));
  for (const onnx::NodeProto* node : topology.nodes) import_node(*node);
  std::optional<Values> results = find_all(topology.outputs, "output", place());
  if (!results) throw Poisoned();
  return std::move(*results);
}

/// Returns nothing if any name is poisoned or undefined.
std::optional<Values> GraphImport::find_all(std::span<const std::string_view> names,
                                            std::string_view role, std::string_view where) {
  Values values;
  bool whole = true;
  for (const std::string_view name : names) {
    const std::optional<Binding> binding = name.empty() ? Binding() : scope_.find(name);
    if (!binding) {
      model_.diagnostics.report(
          where, Error(ErrorKind::invalid,
                       "the {} {:?} is undefined: no input, initializer or node has that name",
                       role, name));
    }
    whole = whole && binding && !binding->poisoned;
    values.push_back(binding ? binding->value : nullptr);
  }
  if (!whole) return std::nullopt;
  return values;
}

void GraphImport::import_node(const onnx::NodeProto& node) {
  builder_.origins = {builder_.module().intern(within(label_of(node)))};
  const std::optional<Values> results = try_node(node);
  for (int index = 0; index < node.output_size(); ++index) {
    Value* value = results ? (*results)[index] : nullptr;
    if (value != nullptr && value->name.empty() && value->constant() == nullptr) {
      value->name = node.output(index);
    }
    scope_.define(node.output(index), {.value = value, .poisoned = !results});
  }
}

std::optional<Values> GraphImport::try_node(const onnx::NodeProto& node) {
  const std::string_view where = this->where();
  const std::vector<std::string_view> names(node.input().begin(), node.input().end());
  try {
    if (std::optional<Values> operands = find_all(names, "operand", where)) {
      const Dispatch target = dispatch(model_, scope_.frame(), node);
      if (const auto refusal = model_.refusals.find(&node); refusal != model_.refusals.end()) {
        throw Error(ErrorKind::unsupported, "{}", refusal->second);
      }
      NodeImport import(*this, node, target.opset, std::move(*operands));
      // In the first opsets, this attribute hinted at which operands may be overwritten.
      if (target.opset < 6) import.ignore("consumed_inputs");
      target.import(import);
      return import.finish();
    }
  } catch (const TypeError& error) {
    if (may_never_run_) throw CertainFailure(std::string(where), error.what());
    model_.diagnostics.report(where, error);
    return std::nullopt;
  } catch (const CertainFailure& failure) {
    if (may_never_run_) throw;
    model_.diagnostics.report(failure.where, Error(ErrorKind::invalid, "{}", failure.cause));
    return std::nullopt;
  } catch (const Poisoned&) {
    return std::nullopt;
  } catch (const Error& error) {
    model_.diagnostics.report(where, error);
  }
  survey(model_, scope_.frame(), node, where);
  return std::nullopt;
}

BoundAttribute GraphImport::attribute(const onnx::NodeProto& node, std::string_view name) const {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return scope_.resolve(attribute);
  }
  return {};
}

const onnx::TypeProto* GraphImport::annotation(std::string_view name) {
  for (const Annotations* list : std::exchange(annotation_lists_, {})) {
    for (const onnx::ValueInfoProto& info : *list) {
      if (info.has_type()) annotations_.emplace(info.name(), &info.type());
    }
  }
  const auto found = annotations_.find(name);
  return found != annotations_.end() ? found->second : nullptr;
}

GraphImport::Subgraph GraphImport::subgraph(NodeImport& node, std::string_view attribute) {
  const onnx::GraphProto& graph = node.subgraph(attribute);
  const ConverterScope& outer = *this->attribute(node.proto(), attribute).scope;
  return {attribute, graph, outer, site_.inner(&node.proto()).inner(&graph)};
}

Values GraphImport::import_subgraph(const Subgraph& subgraph, const Builder& builder,
                                    const Values& arguments, Runs runs) {
  const onnx::GraphProto& graph = subgraph.proto;
  ConverterScope scope(&subgraph.outer);
  GraphImport inner(*this, scope, subgraph.site, builder,
                    fmt::format("{} > {}", where(), subgraph.attribute));
  check_subgraph_depth(++inner.subgraph_depth_);
  inner.may_never_run_ |= runs == Runs::perhaps;

  // Up to IR version 3, a graph had to list its initializers after its true inputs.
  std::unordered_set<std::string_view> unfed;
  for (int index = 0; index < graph.input_size(); ++index) {
    if (index < std::ssize(arguments)) {
      scope.define(graph.input(index).name(), {arguments[index]});
    } else {
      unfed.insert(graph.input(index).name());
    }
  }
  for (const onnx::TensorProto& tensor : graph.initializer()) unfed.erase(tensor.name());
  if (!unfed.empty() || graph.input_size() < std::ssize(arguments)) {
    throw Error(ErrorKind::invalid, "its {} has {} inputs, and should have {}", subgraph.attribute,
                graph.input_size(), arguments.size());
  }

  Values results = inner.import_graph(graph);
  if (std::ranges::count(results, nullptr) > 0) {
    throw Error(ErrorKind::invalid, "an output of its {} is omitted", subgraph.attribute);
  }
  return results;
}

void GraphImport::inline_call(NodeImport& node, const onnx::FunctionProto& function,
                              std::map<std::string_view, BoundAttribute> attributes) {
  const Frame frame = {with_opsets(scope_.frame().opsets, function.opset_import()),
                       std::move(attributes)};
  ConverterScope scope(frame);
  GraphImport inner(*this, scope, site_.inner(&node.proto()), builder_, std::string(where()));
  check_function_depth(++inner.function_depth_);
  inner.annotation_lists_ = {&function.value_info()};
  for (int index = 0; index < function.input_size(); ++index) {
    scope.define(function.input(index), {node.optional_input(index)});
  }
  node.set_outputs(inner.import_body(model_.topologies.of(function)));
}

}  // namespace pith
