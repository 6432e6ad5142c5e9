#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> pooling_importers() { return {}; }

}  // namespace pith
