#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> microsoft_attention_importers() { return {}; }

}  // namespace pith
