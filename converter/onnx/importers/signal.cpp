#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> signal_importers() { return {}; }

}  // namespace pith
