#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> quantization_importers() { return {}; }

}  // namespace pith
