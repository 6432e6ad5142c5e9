#include "tools/cli/contents/attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "optimizer/ir/spelling.h"

namespace pith::cli {
namespace {

std::string text_of(const AttributeInfo& attribute, int64_t number) {
  switch (attribute.kind) {
    case AttributeKind::flag: return number != 0 ? "true" : "false";
    case AttributeKind::choice: return std::string(*alternative(attribute.alternatives(), number));
    case AttributeKind::element: return name_of(static_cast<ElementType>(number));
    default: return std::to_string(number);
  }
}

std::string text_of(const AttributeInfo&, float number) { return fmt::to_string(number); }
std::string text_of(const AttributeInfo&, const std::string& text) { return quoted_text(text); }

template <class Number>
std::string text_of(const AttributeInfo&, const std::vector<Number>& numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

}  // namespace

std::vector<std::pair<std::string_view, std::string>> attribute_texts(
    const runtime::LoadedModel::Node& node) {
  std::vector<std::pair<std::string_view, std::string>> texts;
  for (const Attribute& attribute : node.attributes) {
    const AttributeInfo& known = *info(node.op).find_attribute(attribute.name);
    const auto spell = [&](const auto& value) { return text_of(known, value); };
    texts.emplace_back(attribute.name, std::visit(spell, attribute.value));
  }
  return texts;
}

}  // namespace pith::cli
