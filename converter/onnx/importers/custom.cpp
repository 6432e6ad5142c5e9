// Any operator that Pith does not know, as a `custom` node for the app to supply.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/dispatch.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

std::string json(int64_t number) { return fmt::to_string(number); }

/// JSON has no infinities and no NaN, so those are strings.
template <std::floating_point Real>
std::string json(Real number) {
  if (std::isnan(number)) return R"("NaN")";
  if (std::isinf(number)) return number > 0 ? R"("Infinity")" : R"("-Infinity")";
  return fmt::to_string(number);
}

std::string json(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    if (static_cast<unsigned char>(character) < ' ') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(character));
      continue;
    }
    if (character == '"' || character == '\\') quoted += '\\';
    quoted += character;
  }
  return quoted + '"';
}

template <class List>
std::string json_list(const List& list) {
  std::vector<std::string> items;
  items.reserve(list.size());
  for (const auto& item : list) items.push_back(json(item));
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string json(const Constant& tensor) {
  return fmt::format(
      R"({{"type":"{}","shape":{},"values":{}}})", name_of(tensor.element()),
      json_list(tensor.shape()),
      is_real(tensor.element()) ? json_list(tensor.reals()) : json_list(tensor.integers()));
}

std::string json(NodeImport& node, std::string_view name, const onnx::AttributeProto& attribute) {
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return json(attribute.i());
    case onnx::AttributeProto::FLOAT: return json(attribute.f());
    case onnx::AttributeProto::STRING: return json(attribute.s());
    case onnx::AttributeProto::INTS: return json_list(attribute.ints());
    case onnx::AttributeProto::FLOATS: return json_list(attribute.floats());
    case onnx::AttributeProto::STRINGS: return json_list(attribute.strings());
    case onnx::AttributeProto::TENSOR:
    case onnx::AttributeProto::SPARSE_TENSOR: return json(node.tensor(name));
    default:
      node.unsupported(
          "a custom operator's attributes can be numbers, strings, lists of those, or tensors, "
          "and `{}` is none of these",
          name);
  }
}

std::string attributes_as_json(NodeImport& node) {
  std::vector<std::string> members;
  for (const onnx::AttributeProto& written : node.proto().attribute()) {
    if (const onnx::AttributeProto* attribute = node.find(written.name())) {
      members.push_back(json(written.name()) + ":" + json(node, written.name(), *attribute));
    }
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

/// The sizes are the callback's to choose: declared ones are often those of one traced run.
Type result_type(NodeImport& node, const std::string& name) {
  const onnx::TypeProto* annotation = name.empty() ? nullptr : node.graph().annotation(name);
  if (annotation != nullptr) {
    SizeAlgebra& sizes = node.builder().module().sizes();
    Type type = declared_type(*annotation, sizes);
    if (type.ranked()) std::ranges::generate(*type.shape, [&] { return sizes.dimension(); });
    return type;
  }
  const Value* first = node.optional_input(0);
  const ElementType element = first != nullptr ? first->element() : ElementType::f32;
  if (!name.empty()) {
    node.warn(
        fmt::format("the result {:?} is taken to be {}. If it is not, add its type to the "
                    "graph's value_info",
                    name, name_of(element)));
  }
  return {.element = element};
}

}  // namespace

void import_custom(NodeImport& node) {
  if (operator_name(node.proto()).find('\0') != std::string::npos) {
    node.unsupported("the name of the operator holds a NUL character, so no app could bind it");
  }
  const Values operands = all_inputs(node);
  std::vector<Type> results;
  for (const std::string& name : node.proto().output()) results.push_back(result_type(node, name));
  const Attributes attributes = {{"domain", std::string(canonical_domain(node.proto().domain()))},
                                 {"name", node.proto().op_type()},
                                 {"version", node.opset()},
                                 {"attributes", attributes_as_json(node)}};
  node.set_outputs(node.builder().emit_custom(operands, attributes, results));
}

}  // namespace pith
