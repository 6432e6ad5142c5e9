#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> attention_importers() { return {}; }

}  // namespace pith
