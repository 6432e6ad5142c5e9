// Imports a fused or quantized operator through the importer of the standard one inside it.
#pragma once

#include <initializer_list>
#include <string_view>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Runs another operator's importer on these operands. It is given the node's attributes, except
/// for `own` ones, which the caller reads.
Values import_through(NodeImport& node, void (*import)(NodeImport&), const Values& operands,
                      std::initializer_list<std::string_view> own, int64_t opset = 1);

/// Does the same with the importer of the default domain's operator `name`.
Values import_inner(NodeImport& node, std::string_view name, const Values& operands,
                    std::initializer_list<std::string_view> own = {}, int64_t opset = 19);

/// Returns the first result of `import_inner`.
inline Formula inner_result(NodeImport& node, std::string_view name, const Values& operands,
                            std::initializer_list<std::string_view> own = {}) {
  return {node.builder(), *import_inner(node, name, operands, own)[0]};
}

}  // namespace pith
