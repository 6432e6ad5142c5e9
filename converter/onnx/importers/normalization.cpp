#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> normalization_importers() { return {}; }

}  // namespace pith
