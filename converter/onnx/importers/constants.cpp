#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> constants_importers() { return {}; }

}  // namespace pith
