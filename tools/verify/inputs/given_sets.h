// The inputs, and the recorded outputs, that a user's files hold for a model.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tools/tensors/sample_files.h"
#include "tools/verify/source/source_model.h"

namespace pith::verify {

struct DataSet {
  /// What the report calls it.
  std::string origin;
  /// Some may be missing, unless outputs are recorded.
  NamedValues inputs;
  NamedValues recorded;
};

/// Returns the inputs as `find_samples` takes them. They are those of the source, so they include
/// any that were made constants.
std::vector<InputPort> sample_ports(const Module& module, const ImportReport& source,
                                    const ImportOptions& options);

/// The samples that some paths hold, as `find_samples` finds them and `Batches` cuts them. Each is
/// read only when it is asked for, so their number costs no memory.
class DataSets {
 public:
  enum class Purpose : uint8_t {
    /// Each set must have all inputs, and recorded outputs are ignored.
    calibration,
    /// A test_data_set_N, or any set that has recorded outputs, is taken as it is.
    verification
  };

  /// The model must be as it was imported, and must outlive it. All members throw an `Error`.
  DataSets(std::span<const std::filesystem::path> paths, const SourceModel& model,
           Purpose purpose = Purpose::calibration);
  ~DataSets();

  size_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  DataSet read(size_t index) const;

  /// It holds the one set that it is at.
  struct Iterator {
    DataSet& operator*() { return set = sets.read(index); }
    void operator++() { ++index; }
    bool operator!=(size_t end) const { return index != end; }

    const DataSets& sets;
    size_t index = 0;
    DataSet set = {};
  };

  Iterator begin() const { return {*this}; }
  size_t end() const { return size(); }

 private:
  class Reader;

  void add(const std::filesystem::path& path, std::span<const std::string> outputs);

  std::unique_ptr<Reader> reader_;
  std::vector<SampleFiles::Sample> files_;
  /// How many sets there are up to the end of each file.
  std::vector<size_t> ends_;
};

/// Returns the sets that `--inputs` gives for a verification.
DataSets read_data_sets(const std::filesystem::path& path, const SourceModel& model);

/// Returns why the model cannot take these inputs, or the empty text.
std::string misfit(const NamedValues& inputs, const Module& module, const NamedValues& constants);

/// Returns the origin of one of the module's own demands that these inputs fail, or the empty text.
std::string unmet_demand(const NamedValues& inputs, const Module& module);

/// Returns the inputs that have no default and are not among these.
std::vector<std::string> missing_inputs(const NamedValues& inputs, const Module& module);

}  // namespace pith::verify
