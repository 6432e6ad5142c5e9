// Which operators XNNPACK, LiteRT's default delegate, takes. Tests hold these rules to the real
// one.
#pragma once

#include <string>

#include "converter/litert/model/dataflow.h"

namespace pith::litert {

/// Returns why XNNPACK leaves the operator to the plain kernels, or "" if it takes it.
std::string why_xnnpack_leaves(const Operator& op, const Dataflow& flow);

}  // namespace pith::litert
