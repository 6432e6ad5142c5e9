// Exporters stamp a model with their latest opset, which a runtime may refuse although it has every
// operator that the model uses.
#pragma once

#include <onnx/onnx_pb.h>

namespace pith {

/// Lowers the version of each of ONNX's domains, as far as no operator of the model changes.
void lower_opset_stamps(onnx::ModelProto& model);

}  // namespace pith
