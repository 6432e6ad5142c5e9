// The operators that ONNX itself defines by a function body, for which Pith needs no importer.
// They need libonnx's registry of schemas, which takes longer to load than a small conversion.
#include <onnx/defs/schema.h>

#include <algorithm>
#include <set>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/dispatch.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/node_import.h"

namespace pith {
namespace {

/// Returns null unless the operator has a function body.
const onnx::OpSchema* find_schema(std::string_view domain, std::string_view name, int64_t opset) {
  if (opset > latest_opset(domain)) return nullptr;
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(std::string(name), static_cast<int>(opset),
                                     std::string(domain == domain::onnx ? "" : domain));
  const bool has_body =
      schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction());
  return has_body ? schema : nullptr;
}

/// Binds the node's attributes and the schema's defaults. Any that the schema lacks stay unread.
std::map<std::string_view, BoundAttribute> bind_attributes(NodeImport& node,
                                                           const onnx::OpSchema& schema) {
  std::map<std::string_view, const onnx::OpSchema::Attribute*> declarations;
  for (const auto& [name, declared] : schema.attributes()) declarations[name] = &declared;
  std::map<std::string_view, BoundAttribute> attributes;
  for (const auto& [name, declared] : declarations) {
    if (declared->required || node.has(name)) {
      node.require(name, declared->type);
      attributes[name] = node.graph().attribute(node.proto(), name);
    } else if (declared->default_value.has_type()) {
      attributes[name] = {&declared->default_value};
    }
  }
  return attributes;
}

/// Builds the body that suits this node's attributes and operand types.
const onnx::FunctionProto& build_body(
    NodeImport& node, const onnx::OpSchema& schema,
    const std::map<std::string_view, BoundAttribute>& attributes) {
  onnx::NodeProto call;
  std::vector<onnx::TypeProto> types(node.input_count());
  for (size_t index = 0; index < types.size(); ++index) {
    const Value* operand = node.optional_input(index);
    call.add_input(operand != nullptr ? "present" : "");
    if (operand != nullptr) write_type(operand->type, types[index]);
  }
  *call.mutable_output() = node.proto().output();
  for (const auto& [name, attribute] : attributes) {
    onnx::AttributeProto& copy = *call.add_attribute() = *attribute.proto;
    copy.set_name(name);
  }
  onnx::FunctionProto& body = node.graph().model().built_functions.emplace_back();
  bool built = false;
  try {
    built = schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types),
                                                 body, static_cast<int>(node.opset()));
  } catch (const std::runtime_error& error) {
    node.invalid("{}", error.what());
  }
  if (!built) {
    node.unsupported("ONNX's definition of {} does not cover these operands and attributes",
                     node.op_type());
  }
  return body;
}

OperatorSupport support_of(std::string_view domain, std::string_view name) {
  using Way = OperatorSupport::Way;
  OperatorSupport support = {std::string(domain), std::string(name), 0, 0, Way::refused};
  for (int64_t opset = 1; opset <= std::max<int64_t>(latest_opset(domain), 1); ++opset) {
    const Importer* row = find_importer(domain, name, opset);
    if (row == nullptr && !has_standard_function(domain, name, opset)) continue;
    const Way way = row == nullptr           ? Way::function_body
                    : row->import != nullptr ? Way::importer
                                             : Way::refused;
    // The opsets at which an operator is refused count only if it is refused at all of them.
    if (way == Way::refused && support.way != Way::refused) continue;
    if (support.first_opset == 0 || (support.way == Way::refused && way != Way::refused)) {
      support.first_opset = opset;
    }
    support.last_opset = opset;
    support.way = way;
    support.refusal = row != nullptr ? row->refusal : "";
  }
  return support;
}

}  // namespace

bool has_standard_function(std::string_view domain, std::string_view name, int64_t opset) {
  return find_schema(domain, name, opset) != nullptr;
}

void import_standard_function(NodeImport& node) {
  const onnx::OpSchema& schema =
      *find_schema(canonical_domain(node.proto().domain()), node.op_type(), node.opset());
  for (int index = 0; index < schema.min_input(); ++index) node.input(index);
  auto attributes = bind_attributes(node, schema);
  const onnx::FunctionProto* body = schema.HasContextDependentFunction()
                                        ? &build_body(node, schema, attributes)
                                        : schema.GetFunction(static_cast<int>(node.opset()));
  if (body == nullptr) {
    node.unsupported("ONNX does not define {} by a function at opset {}. Export for a later one",
                     node.op_type(), node.opset());
  }
  node.graph().inline_call(node, *body, std::move(attributes));
}

std::vector<OperatorSupport> operator_support() {
  std::set<std::pair<std::string, std::string>> names;
  for (const Importer& row : importer_table()) names.emplace(row.domain, row.name);
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    names.emplace(canonical_domain(schema.domain()), schema.Name());
  }
  std::vector<OperatorSupport> list;
  for (const auto& [domain, name] : names) {
    OperatorSupport support = support_of(domain, name);
    if (support.first_opset != 0) list.push_back(std::move(support));
  }
  return list;
}

}  // namespace pith
