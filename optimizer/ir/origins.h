// Where in the source model a node comes from.
#pragma once

#include <string_view>

#include "optimizer/ir/graph.h"

namespace pith {

/// Returns the whole path of the first source node behind this one, which may be null.
inline std::string_view first_origin(const Node* node, std::string_view otherwise = "") {
  return node == nullptr || node->origins.empty() ? otherwise : node->origins.front();
}

}  // namespace pith
