// Numbers for the input sizes that a model leaves open, so that its memory can be told.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/onnx/import.h"
#include "tools/cli/contents/value_types.h"
#include "tools/cli/reports.h"

namespace pith::cli {

struct Example {
  InputSizes sizes;
  /// What was open, as "batch=1" or, for a size with no name, "x[2]=128".
  std::vector<std::string> choices;
  /// The runtime's own forecast. Nothing where the sizes do not allow one.
  std::optional<WorkingMemory> memory;
};

/// Takes the `shapes` and `dimensions` of `overrides`, or throws a usage error. For the rest it
/// tries a few numbers until the model's shape rules accept them.
Example choose_example(const runtime::LoadedModel& model, const ImportOptions& overrides = {});

}  // namespace pith::cli
