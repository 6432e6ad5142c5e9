// Steps through an If, a Loop or a Scan as ONNX defines it, one run of a subgraph at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "converter/onnx/submodel.h"

namespace pith::verify {

/// A callback that runs the subgraph of an attribute. It returns the outputs, or nothing to stop.
using SubgraphRun = std::function<std::optional<NamedValues>(const std::string& attribute,
                                                             const NamedValues& inputs)>;

/// Does nothing for any other node, and stops after 1,000 iterations.
void step_through(const Submodel::Node& node, const NamedValues& operands, const SubgraphRun& run);

}  // namespace pith::verify
