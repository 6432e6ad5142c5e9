#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> movement_importers() { return {}; }

}  // namespace pith
