// The operators of ai.onnx.ml that prepare features.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/formula.h"

namespace pith {
namespace {

void import_array_feature_extractor(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula picked = x.gather(input_term(node, 1).merge_axes(0), -1);
  node.set_output(node.rank_of(x) == 1 ? picked.unsqueeze({0}) : picked);
}

}  // namespace

std::vector<Importer> ml_importers() {
  return {{domain::ml, "ArrayFeatureExtractor", 1, import_array_feature_extractor}};
}

}  // namespace pith
