#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> strings_importers() { return {}; }

}  // namespace pith
