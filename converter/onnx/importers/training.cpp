#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> training_importers() { return {}; }

}  // namespace pith
