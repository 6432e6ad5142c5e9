// The operators that only give a value a name.
#include "converter/onnx/graph_import.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/sparse_tensor.h"

namespace pith {
namespace {

Constant constant_of(NodeImport& node) {
  if (node.has("value")) return node.tensor("value");
  if (node.has("value_int")) return Constant::of<int64_t>({}, {node.integer("value_int")});
  if (node.has("value_float")) return Constant::of<float>({}, {node.real("value_float")});
  if (node.has("value_ints")) return vector_of(node.integers("value_ints"));
  if (node.has("value_floats")) return vector_of(node.reals("value_floats"));
  if (node.has("value_string") || node.has("value_strings")) {
    node.unsupported("string tensors are not supported. Keep text processing outside the model");
  }
  node.invalid("Constant needs the attribute `value`, or one of its other forms");
}

void import_constant(NodeImport& node) {
  const onnx::AttributeProto* sparse = node.find("sparse_value");
  if (sparse != nullptr && sparse->has_sparse_tensor()) {
    TensorReader& tensors = node.graph().model().file.tensors();
    return node.set_output(import_sparse(sparse->sparse_tensor(), tensors, node.builder()));
  }
  node.set_output(node.builder().constant(constant_of(node)));
}

void import_identity(NodeImport& node) { node.set_output(node.input(0)); }

}  // namespace

std::vector<Importer> constants_importers() {
  return {
      {domain::onnx, "Constant", 1, import_constant},
      {domain::onnx, "Identity", 1, import_identity},
  };
}

}  // namespace pith
