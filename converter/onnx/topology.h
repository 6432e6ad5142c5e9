// What the names alone say of a graph or function: which nodes matter, and in which order.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace pith {

struct Topology {
  /// The nodes that the outputs need, each after those that it or its subgraphs read from, and
  /// otherwise in the file's order.
  std::vector<const onnx::NodeProto*> nodes;
  std::vector<std::string_view> outputs;
  /// The inputs and initializers that those nodes and the outputs read, at any depth.
  absl::flat_hash_set<std::string_view> given_and_read;
  /// The names that they read and the graph does not define, in order of first use.
  std::vector<std::string_view> captures;
  /// Cycles and names defined twice. With any, the order means nothing.
  std::vector<std::string> faults;
};

/// Works each topology out once, in linear time. The messages must outlive it.
class Topologies {
 public:
  const Topology& of(const onnx::GraphProto& graph);
  const Topology& of(const onnx::FunctionProto& function);

 private:
  std::unordered_map<const void*, Topology> topologies_;
};

/// Returns the graphs that are written in a node's attributes, each with the attribute's name.
std::vector<std::pair<std::string_view, const onnx::GraphProto*>> subgraphs_of(
    const onnx::NodeProto& node);

/// Spells out the default domain, which a model may leave empty.
std::string_view canonical_domain(std::string_view domain);

/// Returns a name such as "Conv" or "com.microsoft.Gelu".
std::string operator_name(const onnx::NodeProto& node);

/// Names a node in messages: `Conv "name"`, or by its result, `Conv of "y"`.
std::string label_of(const onnx::NodeProto& node);

}  // namespace pith
