#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> ml_models_importers() { return {}; }

}  // namespace pith
