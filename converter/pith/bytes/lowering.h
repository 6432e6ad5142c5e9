// Keeps a quantized graph's bytes as bytes, for a .pith file.
//
// The IR says such a graph as float operators between `dequantize` and `quantize`. These rules make
// each such run one of the runtime's operators on i8. Where one of those would round otherwise than
// the floats do, beyond what a float's own error might, the floats stay.
#pragma once

#include <span>

#include "optimizer/rewrite/options.h"

namespace pith::bytes {

std::span<const Rule> lowering_rules();

RuleHits lower(Module& module, const OptimizeOptions& options);

}  // namespace pith::bytes
