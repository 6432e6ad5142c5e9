// The one pipeline from an ONNX file to a module that a back end can write.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "converter/pipeline/backend.h"

namespace pith {

/// Imports as the options ask, and pairs the states.
Imported import_source(const std::filesystem::path& source, const ConvertOptions& options);

/// Optimizes, rounds the weights, lowers and verifies.
void compile(Conversion& conversion, const Backend& backend);

/// Returns "import", the optimizer's stages, and "close".
std::vector<std::string_view> conversion_stages();

OperatorCounts count_operators(const Module& module);

}  // namespace pith
