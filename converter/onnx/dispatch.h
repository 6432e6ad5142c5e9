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

/// Throws an `Error` that says what to try, if nothing does.
Dispatch dispatch(const ModelImport& model, const Frame& frame, const onnx::NodeProto& node);

/// For a node that cannot be imported: reports what can be said without knowing its operands, of it
/// and of all the nodes within it.
void survey(ModelImport& model, const Frame& frame, const onnx::NodeProto& node,
            std::string_view where);
/// The same for a whole graph or function, once.
void survey(ModelImport& model, const Frame& frame, const Topology& topology,
            std::string_view path);

/// `opsets`, overridden by those of a model or function.
std::map<std::string_view, int64_t> with_opsets(
    std::map<std::string_view, int64_t> opsets,
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

/// The importer of an operator that the app supplies.
void import_custom(NodeImport& node);

}  // namespace pith
