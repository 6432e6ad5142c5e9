#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> activation_importers() { return {}; }

}  // namespace pith
