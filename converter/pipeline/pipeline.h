// The one pipeline from an ONNX file to a module that a back end can write.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "converter/pipeline/backend.h"

namespace pith {

struct WeightTask;

/// Imports as the options ask, and pairs the states.
Imported import_source(const std::filesystem::path& source, const ConvertOptions& options);

/// Optimizes, narrows the activations, rounds the weights, lowers and verifies.
void compile(Conversion& conversion, const Backend& backend);

// Calibration takes these first steps by themselves.

void optimize_for(Conversion& conversion, const Backend& backend);
/// Returns the gathers whose tables are to be half floats too.
Gathers narrow_activations(Conversion& conversion);
/// Narrows the activations, to half floats and to calibrated bytes, and rounds the weights.
void round_numbers(Conversion& conversion);
/// Stops short of rounding the weights, and returns how `round_numbers` would round them.
std::vector<WeightTask> narrow_all_but_weights(Conversion& conversion);

IntegerScope integer_scope(const Conversion& conversion);

struct CalibratedLayers {
  IntegerLayers integers;
  std::vector<Layer> halves;
};

/// Makes and reports both choices on the optimizer's graph, whose nodes a plan names.
CalibratedLayers choose_calibrated(Conversion& conversion);

/// Returns "import", the optimizer's stages, and "close".
std::vector<std::string_view> conversion_stages();

OperatorCounts count_operators(const Module& module);

}  // namespace pith
