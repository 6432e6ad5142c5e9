// Makes a quantized model's inputs and outputs bytes, as NPUs take them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "optimizer/ir/graph.h"
#include "optimizer/ir/grid.h"

namespace pith {

/// Takes the `quantize` off each float input and the `dequantize` off each float output, and notes
/// their scales in the metadata. States stay as they are. `bytes` is i8 or u8. Throws an `Error`
/// that names each float port that is not quantized.
void quantize_ports(Module& module, ElementType bytes);

/// Returns the grid that `quantize_ports` noted for a port. `side` is "input" or "output".
std::optional<Grid> noted_grid(const std::map<std::string, std::string>& metadata,
                               std::string_view side, std::string_view port, ElementType bytes);

}  // namespace pith
