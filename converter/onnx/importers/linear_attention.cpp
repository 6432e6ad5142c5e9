#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> linear_attention_importers() { return {}; }

}  // namespace pith
