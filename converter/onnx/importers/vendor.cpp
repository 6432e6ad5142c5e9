#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> vendor_importers() { return {}; }

}  // namespace pith
