#include "converter/onnx/importers/delegation.h"

#include <onnx/onnx_pb.h>

#include "converter/onnx/importer_table.h"

namespace pith {

Values import_through(NodeImport& node, void (*import)(NodeImport&), const Values& operands,
                      std::initializer_list<std::string_view> own, int64_t opset) {
  if (node.output_count() == 0 || (node.output_count() == 1 && !node.has_output(0))) {
    node.invalid("{} names no result", node.op_type());
  }
  NodeImport inner(node.graph(), node.proto(), opset, operands);
  for (const std::string_view attribute : own) inner.ignore(attribute);
  import(inner);
  Values results = inner.finish();
  for (const onnx::AttributeProto& attribute : node.proto().attribute()) {
    node.ignore(attribute.name());
  }
  return results;
}

Values import_inner(NodeImport& node, std::string_view name, const Values& operands,
                    std::initializer_list<std::string_view> own, int64_t opset) {
  const Importer* importer = find_importer(domain::onnx, name, opset);
  if (importer == nullptr) node.invalid("there is no {} in opset {}", name, opset);
  return import_through(node, importer->import, operands, own, opset);
}

}  // namespace pith
