// The operators that ONNX itself defines by a function body, for which Pith needs no importer.
// Only this loads libonnx's registry of schemas, which takes longer than a small conversion.
#pragma once

#include <cstdint>
#include <string_view>

namespace pith {

class NodeImport;

bool has_standard_function(std::string_view domain, std::string_view name, int64_t opset);

/// The importer of a node that has one.
void import_standard_function(NodeImport& node);

}  // namespace pith
