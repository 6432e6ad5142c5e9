#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> logic_importers() { return {}; }

}  // namespace pith
