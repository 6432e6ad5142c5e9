#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> convolution_importers() { return {}; }

}  // namespace pith
