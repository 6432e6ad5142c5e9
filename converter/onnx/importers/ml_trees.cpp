#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> ml_trees_importers() { return {}; }

}  // namespace pith
