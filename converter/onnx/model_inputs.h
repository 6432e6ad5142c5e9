// The main graph's inputs: their types, their defaults, and what the options override of them.
#pragma once

#include "converter/onnx/graph_import.h"

namespace pith {

/// Throws a usage error for options that name what these inputs lack.
void check_overrides(const std::vector<const onnx::ValueInfoProto*>& inputs,
                     const ImportOptions& options);

/// Makes each input that the scope lacks into an input of the module, or a constant. Throws an
/// `Error` for options that do not fit.
void define_inputs(ModelImport& model, Module& module, ConverterScope& scope);

/// Returns the inputs that a caller feeds: all but the weights that IR version 3 had to list.
std::vector<const onnx::ValueInfoProto*> true_inputs(const onnx::ModelProto& model);

}  // namespace pith
