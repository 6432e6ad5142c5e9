#include "converter/onnx/dispatch.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/onnx/importer_table.h"

namespace pith {
namespace {

/// ONNX Runtime takes the latest version of a further domain that a model uses without importing
/// it, so its tools do not always write the import.
bool is_implied(std::string_view domain) {
  return domain != domain::onnx &&
         std::ranges::binary_search(importer_table(), domain, {}, &Importer::domain);
}

int64_t opset_of(const Frame& frame, std::string_view domain) {
  const auto found = frame.opsets.find(domain);
  if (found == frame.opsets.end()) {
    if (is_implied(domain)) return std::max<int64_t>(latest_opset(domain), 1);
    throw Error(ErrorKind::invalid, "the model imports no opset of the domain {:?}", domain);
  }
  const int64_t opset = found->second;
  const int64_t latest = latest_opset(domain);
  if (latest != 0 && opset < 1) {
    throw Error(ErrorKind::invalid, "there is no opset {} of {}", opset, domain);
  }
  if (latest != 0 && opset > latest) {
    throw Error(ErrorKind::unsupported,
                "opset {} of {} is newer than Pith knows. Export for opset {} or earlier", opset,
                domain, latest);
  }
  return opset;
}

}  // namespace

Dispatch dispatch(const ModelImport& model, const Frame& frame, const onnx::NodeProto& node) {
  if (model.functions.find(node) != nullptr) return {import_local_call, 1};
  if (node.op_type().empty()) throw Error(ErrorKind::invalid, "the node names no operator");
  const std::string_view domain = canonical_domain(node.domain());
  const int64_t opset = opset_of(frame, domain);

  const Importer* row = find_importer(domain, node.op_type(), opset);
  if (row != nullptr && row->import != nullptr) return {row->import, opset};
  if (row != nullptr) {
    throw Error(ErrorKind::unsupported, "the operator {} is not supported: {}", operator_name(node),
                row->refusal);
  }
  if (has_standard_function(domain, node.op_type(), opset)) {
    return {import_standard_function, opset};
  }
  if (model.options.allow_custom) return {import_custom, opset};
  if (find_importer(domain, node.op_type(), INT64_MAX) != nullptr) {
    throw Error(ErrorKind::invalid,
                "the operator {} is not yet in opset {}, which the model imports",
                operator_name(node), opset);
  }
  throw Error(ErrorKind::unsupported,
              "the operator {} is not supported. Export the model without it, or convert with "
              "--allow-custom and supply it from the app",
              operator_name(node));
}

void survey(ModelImport& model, const Frame& frame, const onnx::NodeProto& node,
            std::string_view where) {
  try {
    dispatch(model, frame, node);
  } catch (const Error& error) {
    model.diagnostics.report(where, error);
  }
  for (const auto& [attribute, graph] : subgraphs_of(node)) {
    survey(model, frame, model.topologies.of(*graph), fmt::format("{} > {}", where, attribute));
  }
  if (const onnx::FunctionProto* function = model.functions.find(node)) {
    const Frame inner = {with_opsets(frame.opsets, function->opset_import())};
    survey(model, inner, model.topologies.of(*function), where);
  }
}

void survey(ModelImport& model, const Frame& frame, const Topology& topology,
            std::string_view path) {
  if (!model.diagnostics.first_look_at(&topology)) return;
  for (const std::string& fault : topology.faults) {
    model.diagnostics.report(path.empty() ? "the main graph" : path,
                             Error(ErrorKind::invalid, "{}", fault));
  }
  for (const onnx::NodeProto* node : topology.nodes) {
    survey(model, frame, *node,
           fmt::format("{}{}{}", path, path.empty() ? "" : " > ", label_of(*node)));
  }
}

std::map<std::string_view, int64_t> with_opsets(
    std::map<std::string_view, int64_t> opsets,
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const onnx::OperatorSetIdProto& import : imports) {
    opsets[canonical_domain(import.domain())] = import.version();
  }
  return opsets;
}

}  // namespace pith
