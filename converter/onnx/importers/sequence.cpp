#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> sequence_importers() { return {}; }

}  // namespace pith
