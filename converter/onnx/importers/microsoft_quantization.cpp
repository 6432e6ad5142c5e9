#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> microsoft_quantization_importers() { return {}; }

}  // namespace pith
