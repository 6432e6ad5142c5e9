// Why a graph cannot become a .tflite file, in the model's own terms, and what would help.
#pragma once

#include <string>
#include <string_view>

#include "optimizer/ir/graph.h"

namespace pith::litert {

/// Throws an `Error` that ends with the one way out that is always open. `advice` may be empty.
[[noreturn]] void refuse(std::string_view cause, std::string_view advice = {});

/// Returns the ONNX operator that a node came from, as in "this Conv".
std::string origin_of(const Node& node);

/// Spells a type with its sizes' names, and "?" for the open sizes that have none.
std::string in_brief(const Type& type);

/// Returns the flags that would make the node's parameters and sizes constants, if any would.
std::string how_to_fix(const Node& node);

/// Returns what would let LiteRT compute on such elements.
std::string_view how_to_retype(ElementType element);

}  // namespace pith::litert
