#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> cast_importers() { return {}; }

}  // namespace pith
