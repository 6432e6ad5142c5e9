// The functions that a model defines for itself. Each call is inlined.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string_view>
#include <tuple>

#include "converter/onnx/topology.h"

namespace pith {

class NodeImport;

class LocalFunctions {
 public:
  /// Throws an `Error` if one is defined twice.
  explicit LocalFunctions(const onnx::ModelProto& model);

  /// Returns the function that the node calls, or null.
  const onnx::FunctionProto* find(const onnx::NodeProto& node) const;

  /// Throws an `Error` if inlining would recurse or pass a limit. Takes time linear in the file.
  void check_inlining(const onnx::GraphProto& graph, Topologies& topologies) const;

 private:
  /// The key is the domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>,
           const onnx::FunctionProto*>
      functions_;
};

/// The importer of a node that calls a local function.
void import_local_call(NodeImport& node);

}  // namespace pith
