#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> recurrent_importers() { return {}; }

}  // namespace pith
