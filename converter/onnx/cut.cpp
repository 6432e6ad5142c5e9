#include "converter/onnx/cut.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/model_file.h"
#include "converter/onnx/string_numbering.h"
#include "converter/onnx/topology.h"
#include "optimizer/ir/size_hints.h"

namespace pith {
namespace {

using Ports = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

void check_names(const onnx::GraphProto& graph, const std::vector<std::string>& names,
                 std::string_view flag) {
  std::set<std::string_view> values;
  for (const auto& input : graph.input()) values.insert(input.name());
  for (const auto& node : graph.node()) values.insert(node.output().begin(), node.output().end());
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) {
      throw Error(ErrorKind::usage, "{} names {:?} twice", flag, name);
    }
    if (!name.empty() && values.contains(name)) continue;
    const auto node = std::ranges::find(graph.node(), name, &onnx::NodeProto::name);
    const bool is_node = node != graph.node().end() && node->output_size() > 0;
    throw Error(ErrorKind::usage, "{} names {:?}, which is no value of the main graph{}", flag,
                name, is_node ? fmt::format(". That node's result is {:?}", node->output(0)) : "");
  }
}

Ports ports_named(const onnx::GraphProto& graph, const std::vector<std::string>& names) {
  Ports ports;
  for (const std::string& name : names) {
    onnx::ValueInfoProto& port = *ports.Add();
    port.set_name(name);
    for (const Ports* list : {&graph.value_info(), &graph.output(), &graph.input()}) {
      const auto annotation = std::ranges::find(*list, name, &onnx::ValueInfoProto::name);
      if (annotation != list->end()) port = *annotation;
    }
  }
  return ports;
}

/// Types are worked out by importing what comes before. Annotations, which may be stale, serve only
/// where that fails, as it may for the very part that is to be cut off.
Ports typed_inputs(ModelFile& file, const std::vector<std::string>& names) {
  onnx::GraphProto& graph = *file.proto().mutable_graph();
  Ports inputs = ports_named(graph, names);
  const onnx::GraphProto whole = graph;
  *graph.mutable_output() = inputs;
  // This comes before import, which would refuse outputs that hand on the caller's strings.
  const PortLabels labels = number_strings(file.proto()).labels;
  const Imported front = import_onnx(file, {});
  graph = whole;

  for (int index = 0; index < inputs.size(); ++index) {
    onnx::ValueInfoProto& input = inputs[index];
    if (front.module == nullptr) {
      if (input.has_type()) continue;
      throw Error(ErrorKind::unsupported,
                  "the type of {:?} is unknown: the model does not say it, and what computes it "
                  "does not convert. Add it to the graph's value_info",
                  input.name());
    }
    const Type& type = front.module->body().results()[index]->type;
    input.clear_type();
    write_type(type, *input.mutable_type());
    for (int axis = 0; type.is_tensor() && type.ranked() && axis < std::ssize(*type.shape);
         ++axis) {
      const std::string name(hinted_name(type.size(axis)));
      if (name.empty()) continue;
      auto& sizes = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
      sizes.mutable_dim(axis)->set_dim_param(name);
    }
    const Labels* own = labels.of_output(input.name());
    if (own != nullptr && own->kind == Labels::Kind::strings) {
      input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::STRING);
    }
  }
  return inputs;
}

}  // namespace

void cut_model(ModelFile& file, const ImportOptions& options) {
  if (options.from.empty() && options.to.empty()) return;
  onnx::GraphProto& graph = *file.proto().mutable_graph();
  check_names(graph, options.from, "--from");
  check_names(graph, options.to, "--to");
  const auto is_cut = [&](const std::string& name) {
    return std::ranges::count(options.from, name) > 0;
  };

  Ports inputs = options.from.empty() ? Ports() : typed_inputs(file, options.from);
  if (!options.to.empty()) *graph.mutable_output() = ports_named(graph, options.to);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_output()) {
      if (is_cut(name)) name += " (cut off)";
    }
  }
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!is_cut(input.name())) *inputs.Add() = input;
  }
  *graph.mutable_input() = inputs;

  Topologies topologies;
  const Topology& topology = topologies.of(graph);
  Ports read;
  for (const onnx::ValueInfoProto& input : inputs) {
    if (topology.given_and_read.contains(input.name())) {
      *read.Add() = input;
    } else if (is_cut(input.name())) {
      throw Error(ErrorKind::usage, "--from names {:?}, which no output depends on", input.name());
    }
  }
  *graph.mutable_input() = read;
}

}  // namespace pith
