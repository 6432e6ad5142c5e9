#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> elementwise_importers() { return {}; }

}  // namespace pith
