// Steps through an If, a Loop or a Scan as ONNX defines it, one run of a subgraph at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "converter/onnx/submodel.h"

namespace pith::verify {

/// Is given a subgraph's attribute and its inputs. Returns its outputs, or nothing to stop.
using SubgraphRun = std::function<std::optional<NamedValues>(const std::string& attribute,
                                                             const NamedValues& inputs)>;

/// Does nothing for any other node, and stops after 1,000 iterations.
void step_through(const Submodel::Node& node, const NamedValues& operands, const SubgraphRun& run);

}  // namespace pith::verify
