#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> shape_importers() { return {}; }

}  // namespace pith
