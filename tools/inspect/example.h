// Numbers for the input sizes that a model leaves open, so that its memory can be told.
#pragma once

#include <string>
#include <vector>

#include "converter/onnx/import.h"
#include "converter/pipeline/stored_model.h"
#include "converter/pith/reader.h"

namespace pith {

struct Example {
  /// Its types are those at these sizes.
  StoredGraph graph;
  /// What was open, as "batch=1" or, for a size with no name, "x[2]=128".
  std::vector<std::string> choices;
  /// These hold at the example's sizes, or where every size has a range, for all of them.
  StoredModel::Costs costs;
};

/// Takes the `shapes` and `dimensions` of `overrides`, or throws a usage error. For the rest it
/// tries a few numbers until the model's shape rules accept them.
Example choose_example(const Model& model, size_t threads, const ImportOptions& overrides = {});

}  // namespace pith
