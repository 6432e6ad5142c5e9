// A node's inputs as the terms of a formula.
#pragma once

#include <optional>

#include "converter/onnx/node_import.h"
#include "optimizer/ir/formula.h"

namespace pith {

inline Formula input_term(NodeImport& node, size_t index) {
  return {node.builder(), node.input(index)};
}

inline std::optional<Formula> optional_term(NodeImport& node, size_t index) {
  if (node.optional_input(index) == nullptr) return std::nullopt;
  return input_term(node, index);
}

}  // namespace pith
