#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> matrix_importers() { return {}; }

}  // namespace pith
