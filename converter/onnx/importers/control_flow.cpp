#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> control_flow_importers() { return {}; }

}  // namespace pith
