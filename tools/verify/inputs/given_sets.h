// The inputs, and the recorded outputs, that a user's files hold for a model.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tools/verify/source/source_model.h"

namespace pith::verify {

struct DataSet {
  /// What the report calls it.
  std::string origin;
  /// Some may be missing, unless outputs are recorded.
  NamedValues inputs;
  NamedValues recorded;
};

/// `path` is what `pith run` takes, or a folder of test_data_set_N folders. The inputs are those
/// of the source, so they include any that were made constants. Throws an `Error`.
std::vector<DataSet> read_data_sets(const std::filesystem::path& path, const SourceModel& model);

/// The sets that some paths hold, in an order that is the same on every host. Each is read only
/// when it is asked for, so their number costs no memory. This is the way to read `--samples`.
class DataSets {
 public:
  /// The model must outlive it. All members throw an `Error`.
  DataSets(std::span<const std::filesystem::path> paths, const SourceModel& model);

  size_t size() const { return places_.size(); }
  DataSet read(size_t index) const;

 private:
  const SourceModel& model_;
  std::vector<std::filesystem::path> places_;
};

/// Use `DataSets` instead. Without the model, this cannot tell a folder of samples from a folder of
/// one sample's inputs, nor an array that stacks samples from a batch.
std::vector<std::filesystem::path> find_data_sets(const std::filesystem::path& path);
DataSet read_data_set(const std::filesystem::path& path, const SourceModel& model);

/// Returns why the model cannot take these inputs, or the empty text.
std::string misfit(const NamedValues& inputs, const Module& module, const NamedValues& constants);

/// Returns the inputs that have no default and are not among these.
std::vector<std::string> missing_inputs(const NamedValues& inputs, const Module& module);

}  // namespace pith::verify
