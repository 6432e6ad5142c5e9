// The inputs, and the recorded outputs, that a user's files hold for a model.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/verify/source_model.h"

namespace pith::verify {

struct DataSet {
  /// For the report.
  std::string origin;
  /// May lack some, unless outputs are recorded.
  NamedValues inputs;
  NamedValues recorded;
};

/// `path` is what `pith run` takes, or a folder of test_data_set_N folders. The inputs are those
/// of the source, so they include any that were made constants. Throws an `Error`.
std::vector<DataSet> read_data_sets(const std::filesystem::path& path, const SourceModel& model);

/// Why the model cannot take these inputs, or the empty text.
std::string misfit(const NamedValues& inputs, const Module& module, const NamedValues& constants);

/// The inputs that have no default and are not among these.
std::vector<std::string> missing_inputs(const NamedValues& inputs, const Module& module);

}  // namespace pith::verify
