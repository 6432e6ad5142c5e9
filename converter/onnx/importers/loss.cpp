#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> loss_importers() { return {}; }

}  // namespace pith
