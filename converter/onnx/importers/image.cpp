#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> image_importers() { return {}; }

}  // namespace pith
