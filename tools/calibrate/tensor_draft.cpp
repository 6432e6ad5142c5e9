#include "tools/calibrate/tensor_draft.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "converter/integers/byte_forms.h"

namespace pith::calibrate {

std::map<std::string, Value*> TensorDraft::expose_tensors(bool before_bounds) {
  for (const Layer& layer : names.nodes) {
    Node& node = *layer.node;
    if (!is_layer_product(node)) continue;
    if (has_later_stages(node) || (before_bounds && activation_of(node) != Activation::none)) {
      split_epilogue(node, names);
    }
  }
  std::map<std::string, Value*> tensors;
  walk(module->body(), [&](const Node& node) {
    if (!has_byte_form(node, true)) return;
    tensors[names.of(node.output())] = &node.output();
    for (const size_t operand : byte_operands(node)) {
      tensors[names.of(node.input(operand))] = &node.input(operand);
    }
  });
  return tensors;
}

std::vector<const Node*> products_reading(const Value& value) {
  std::vector<const Node*> products;
  for (const auto [user, operand] : value.uses()) {
    if (operand == 0 && is_layer_product(*user)) products.push_back(user);
  }
  std::ranges::sort(products, {}, &Node::id);
  return products;
}

float with_few_digits(double number) {
  return std::strtof(fmt::format("{:.4g}", number).c_str(), nullptr);
}

}  // namespace pith::calibrate
