#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> indexing_importers() { return {}; }

}  // namespace pith
