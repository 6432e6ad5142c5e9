#include "converter/onnx/local_functions.h"

#include <algorithm>
#include <unordered_map>

#include "converter/onnx/graph_import.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/node_import.h"

namespace pith {
namespace {

/// Measures a graph as it would be with every call inlined.
class InliningCheck {
 public:
  InliningCheck(const LocalFunctions& functions, Topologies& topologies)
      : functions_(functions), topologies_(topologies) {}

  int64_t count_nodes(const Topology& topology, int depth = 0) {
    int64_t count = 0;
    for (const onnx::NodeProto* node : topology.nodes) {
      const onnx::FunctionProto* callee = functions_.find(*node);
      count += 1 + (callee != nullptr ? count_nodes(*callee, depth) : 0);
      for (const auto& [attribute, graph] : subgraphs_of(*node)) {
        check_subgraph_depth(depth + 1);
        count += count_nodes(topologies_.of(*graph), depth + 1);
      }
      check_node_count(count);
    }
    return count;
  }

 private:
  int64_t count_nodes(const onnx::FunctionProto& function, int depth) {
    if (const auto known = counts_.find(&function); known != counts_.end()) return known->second;
    if (auto call = std::ranges::find(calls_, &function); call != calls_.end()) {
      std::string cycle;
      for (; call != calls_.end(); ++call) cycle += (*call)->name() + " > ";
      throw Error(ErrorKind::invalid, "the function {:?} is recursive, which ONNX forbids: {}{}",
                  function.name(), cycle, function.name());
    }
    calls_.push_back(&function);
    check_function_depth(static_cast<int>(calls_.size()));
    const int64_t count = count_nodes(topologies_.of(function), depth);
    calls_.pop_back();
    return counts_[&function] = count;
  }

  const LocalFunctions& functions_;
  Topologies& topologies_;
  std::vector<const onnx::FunctionProto*> calls_;
  std::unordered_map<const onnx::FunctionProto*, int64_t> counts_;
};

}  // namespace

LocalFunctions::LocalFunctions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    const std::string_view domain = canonical_domain(function.domain());
    // ONNX's own operators cannot be redefined.
    if (function.overload().empty() &&
        find_importer(domain, function.name(), latest_opset(domain))) {
      continue;
    }
    if (!functions_.insert({{domain, function.name(), function.overload()}, &function}).second) {
      throw Error(ErrorKind::invalid, "the function {:?} of the domain {:?} is defined twice",
                  function.name(), domain);
    }
  }
}

const onnx::FunctionProto* LocalFunctions::find(const onnx::NodeProto& node) const {
  const auto found =
      functions_.find({canonical_domain(node.domain()), node.op_type(), node.overload()});
  return found != functions_.end() ? found->second : nullptr;
}

void LocalFunctions::check_inlining(const onnx::GraphProto& graph, Topologies& topologies) const {
  InliningCheck(*this, topologies).count_nodes(topologies.of(graph));
}

void import_local_call(NodeImport& node) {
  const onnx::FunctionProto& function = *node.graph().model().functions.find(node.proto());
  std::map<std::string_view, BoundAttribute> attributes;
  for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
    attributes[fallback.name()] = {&fallback};
  }
  for (const onnx::AttributeProto& given : node.proto().attribute()) {
    node.ignore(given.name());
    const BoundAttribute bound = node.graph().scope().resolve(given);
    if (bound.proto != nullptr) attributes[given.name()] = bound;
  }
  node.graph().inline_call(node, function, std::move(attributes));
}

}  // namespace pith
