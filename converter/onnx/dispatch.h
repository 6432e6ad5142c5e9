// Decides what imports a node: a local function, an importer, ONNX's own function body, or the app.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "converter/onnx/graph_import.h"

namespace pith {

struct Dispatch {
  void (*import)(NodeImport& node);
  int64_t opset;
};

/// Throws an `Error` that says what to try, if nothing imports the node.
Dispatch dispatch(const ModelImport& model, const Frame& frame, const onnx::NodeProto& node);

/// Reports what can be said, without knowing their operands, of a node that cannot be imported and
/// of all the nodes within it.
void survey(ModelImport& model, const Frame& frame, const onnx::NodeProto& node,
            std::string_view where);
/// Surveys a whole graph or function, unless that has been done.
void survey(ModelImport& model, const Frame& frame, const Topology& topology,
            std::string_view path);

/// Returns `opsets`, overridden by those of a model or function.
std::map<std::string_view, int64_t> with_opsets(
    std::map<std::string_view, int64_t> opsets,
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

/// Whether ONNX itself defines the operator by a function body.
bool has_standard_function(std::string_view domain, std::string_view name, int64_t opset);

/// The importer of an operator that ONNX defines by a function body.
void import_standard_function(NodeImport& node);
/// The importer of an operator that the app supplies.
void import_custom(NodeImport& node);

}  // namespace pith
