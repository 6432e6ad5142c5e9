#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> reduction_importers() { return {}; }

}  // namespace pith
