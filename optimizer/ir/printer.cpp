// Writes the IR as text.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "optimizer/ir/spelling.h"
#include "optimizer/ir/text.h"

namespace pith {
namespace {

/// A longer constant gets a line of its own, and if it is of floats, counts as a weight.
constexpr int64_t most_inline_elements = 8;
constexpr int64_t most_brief_integers = 256;

std::string element_text(const Constant& constant, int64_t index) {
  switch (constant.element()) {
    case ElementType::boolean: return constant.integer(index) != 0 ? "true" : "false";
    case ElementType::u64: return std::to_string(static_cast<uint64_t>(constant.integer(index)));
    case ElementType::f64: return fmt::to_string(constant.real(index));
    default:
      return is_real(constant.element()) ? fmt::to_string(static_cast<float>(constant.real(index)))
                                         : std::to_string(constant.integer(index));
  }
}

std::string constant_text(const Constant& constant, bool brief) {
  const std::string type = to_string(Type::tensor(constant.element(), constant.shape()));
  if (constant.is_uniform()) return type + " " + element_text(constant, 0);
  const int64_t most = is_real(constant.element()) ? most_inline_elements : most_brief_integers;
  if (brief && constant.count() > most) return type + " ...";
  std::vector<std::string> elements(constant.count());
  for (int64_t i = 0; i < constant.count(); ++i) elements[i] = element_text(constant, i);
  return fmt::format("{} [{}]", type, fmt::join(elements, ", "));
}

std::string attribute_text(const AttributeInfo& attribute, const Attributes& attributes) {
  const std::string_view name = attribute.name();
  switch (attribute.kind) {
    case AttributeKind::integer: return std::to_string(attributes.integer(name));
    case AttributeKind::flag: return "true";
    case AttributeKind::choice:
      return std::string(*alternative(attribute.alternatives(), attributes.integer(name)));
    case AttributeKind::element: return name_of(attributes.choice<ElementType>(name));
    case AttributeKind::real: return fmt::to_string(attributes.real(name));
    case AttributeKind::integers:
      return fmt::format("[{}]", fmt::join(attributes.integers(name), ","));
    case AttributeKind::text: return quoted_text(attributes.text(name));
  }
  return {};
}

class Printer {
 public:
  Printer(const Module& module, const PrintOptions& options) : module_(module), options_(options) {}

  std::string print() {
    std::vector<std::string> inputs;
    for (const Value* input : module_.body().arguments()) {
      const Module::Input& port = module_.inputs[input->index()];
      inputs.push_back(define(*input, port.name) + ": " + type_text(input->type));
      if (port.default_value)
        inputs.back() += " = " + constant_text(*port.default_value, options_.brief);
    }
    print_nodes(module_.body(), "  ");
    return fmt::format("graph({}) {{\n{}{}}}\n", fmt::join(inputs, ", "), constants_, text_);
  }

 private:
  std::string type_text(const Type& type) const {
    std::string text = to_string(type);
    if (!options_.structure_only) return text;
    for (size_t mark = text.find('?'); mark != std::string::npos; mark = text.find('?', mark + 1)) {
      text.erase(mark + 1, text.find_first_not_of("0123456789", mark + 1) - mark - 1);
    }
    return text;
  }

  const std::string& define(const Value& value, const std::string& label) {
    std::string name = options_.structure_only ? "" : label;
    while (name.empty() || !taken_.insert(name).second) name = std::to_string(next_number_++);
    const bool plain = std::ranges::all_of(name, is_word_character);
    return names_[&value] = "%" + (plain ? name : quoted_text(name));
  }

  std::string operand(const Value* value) {
    if (value == nullptr) return "_";
    if (const auto known = names_.find(value); known != names_.end()) return known->second;
    if (value->constant() == nullptr) return "%undefined";
    std::string text = constant_text(*value->constant(), options_.brief);
    if (value->constant()->count() <= most_inline_elements) return text;
    const std::string& name = define(*value, value->name);
    constants_ += fmt::format("  {} = {}\n", name, text);
    return name;
  }

  std::vector<std::string> operands(const Node& node) {
    std::vector<std::string> list;
    for (const Value* input : node.inputs()) list.push_back(operand(input));
    return list;
  }

  void print_nodes(const Region& region, const std::string& indent) {
    for (const Node* node : region.nodes()) {
      text_ += indent;
      if (node->op() == Op::yield) {
        print_yield(*node);
      } else if (node->op() == Op::fail) {
        text_ += "fail " + quoted_text(node->attributes().text("message"));
      } else {
        print_operation(*node);
        for (const Region* nested : node->regions()) print_region(*nested, indent);
      }
      text_ += '\n';
    }
  }

  void print_yield(const Node& node) {
    std::vector<std::string> results = operands(node);
    if (node.parent() == &module_.body() && !options_.structure_only) {
      for (size_t index = 0; index < results.size(); ++index) {
        const std::string& name = module_.output_names[index];
        if (results[index] != "%" + name) results[index] += " as " + quoted_text(name);
      }
    }
    text_ += fmt::format("yield{}{}", results.empty() ? "" : " ", fmt::join(results, ", "));
  }

  void print_operation(const Node& node) {
    const OperatorInfo& row = info(node.op());
    const std::vector<std::string> inputs = operands(node);
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const Value* output : node.outputs()) {
      names.push_back(define(*output, output->name));
      types.push_back(type_text(output->type));
    }
    std::vector<std::string> attributes;
    for (const auto& [name, text] : attribute_texts(node)) {
      attributes.push_back(fmt::format("{}={}", name, text));
    }
    if (!names.empty()) text_ += fmt::format("{} = ", fmt::join(names, ", "));
    text_ += fmt::format("{}({})", row.name(), fmt::join(inputs, ", "));
    if (!attributes.empty()) text_ += fmt::format(" {{{}}}", fmt::join(attributes, ", "));
    if (!types.empty() && !options_.structure_only) {
      text_ += fmt::format(" : {}", fmt::join(types, ", "));
    }
  }

  void print_region(const Region& region, const std::string& indent) {
    std::vector<std::string> arguments;
    for (const Value* argument : region.arguments()) {
      arguments.push_back(define(*argument, argument->name));
      if (!options_.structure_only) arguments.back() += ": " + type_text(argument->type);
    }
    if (!arguments.empty()) text_ += fmt::format(" ({})", fmt::join(arguments, ", "));
    text_ += " {\n";
    print_nodes(region, indent + "  ");
    text_ += indent + "}";
  }

  const Module& module_;
  const PrintOptions& options_;
  std::string constants_;
  std::string text_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_set<std::string> taken_;
  size_t next_number_ = 0;
};

}  // namespace

std::vector<std::pair<std::string_view, std::string>> attribute_texts(const Node& node) {
  std::vector<std::pair<std::string_view, std::string>> texts;
  for (const Attribute& attribute : node.attributes()) {
    const AttributeInfo& row = *info(node.op()).find_attribute(attribute.name);
    texts.emplace_back(attribute.name, attribute_text(row, node.attributes()));
  }
  return texts;
}

std::string print(const Module& module, const PrintOptions& options) {
  return Printer(module, options).print();
}

}  // namespace pith
