#include "converter/onnx/node_editing.h"

#include <algorithm>

namespace pith {
namespace {

using onnx::AttributeProto;

AttributeProto& replace_attribute(onnx::NodeProto& node, std::string_view name,
                                  AttributeProto::AttributeType type) {
  take_attribute(node, name);
  AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(std::string(name));
  attribute.set_type(type);
  return attribute;
}

}  // namespace

const AttributeProto& attribute_of(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &AttributeProto::name);
  return found != node.attribute().end() ? *found : AttributeProto::default_instance();
}

std::vector<std::string> strings_in(const AttributeProto& attribute) {
  if (attribute.has_s() || attribute.type() == AttributeProto::STRING) return {attribute.s()};
  const auto& list = attribute.has_t() ? attribute.t().string_data() : attribute.strings();
  return {list.begin(), list.end()};
}

std::optional<AttributeProto> take_attribute(onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &AttributeProto::name);
  if (found == node.attribute().end()) return std::nullopt;
  AttributeProto taken = *found;
  node.mutable_attribute()->erase(found);
  return taken;
}

std::vector<std::string> take_strings(onnx::NodeProto& node,
                                      std::initializer_list<std::string_view> names) {
  std::vector<std::string> first;
  for (const std::string_view name : names) {
    std::vector<std::string> strings = strings_in(attribute_of(node, name));
    if (!strings.empty()) take_attribute(node, name);
    if (first.empty()) first = std::move(strings);
  }
  return first;
}

void set_attribute(onnx::NodeProto& node, std::string_view name, int64_t number) {
  replace_attribute(node, name, AttributeProto::INT).set_i(number);
}

void set_attribute(onnx::NodeProto& node, std::string_view name, std::span<const int64_t> numbers) {
  AttributeProto& attribute = replace_attribute(node, name, AttributeProto::INTS);
  attribute.mutable_ints()->Add(numbers.begin(), numbers.end());
}

void set_attribute(onnx::NodeProto& node, std::string_view name,
                   std::span<const std::string> texts) {
  AttributeProto& attribute = replace_attribute(node, name, AttributeProto::STRINGS);
  attribute.mutable_strings()->Add(texts.begin(), texts.end());
}

void import_at_least(onnx::ModelProto& model, std::string_view domain, int64_t version) {
  bool is_imported = false;
  for (onnx::OperatorSetIdProto& import : *model.mutable_opset_import()) {
    if (import.domain() != domain) continue;
    import.set_version(std::max(import.version(), version));
    is_imported = true;
  }
  if (is_imported) return;
  onnx::OperatorSetIdProto& import = *model.add_opset_import();
  import.set_domain(std::string(domain));
  import.set_version(version);
}

}  // namespace pith
