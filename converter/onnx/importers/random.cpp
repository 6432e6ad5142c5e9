#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> random_importers() { return {}; }

}  // namespace pith
