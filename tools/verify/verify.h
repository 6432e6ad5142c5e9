// Holds a converted file to the answers of the ONNX model that it came from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/report.h"
#include "tools/verify/difference.h"
#include "tools/verify/reference.h"

namespace pith::verify {

struct Options {
  /// What the file was converted with.
  ConvertOptions conversion;
  /// See `read_data_sets`. What it lacks is generated.
  std::filesystem::path inputs;
  /// Its shapes, sizes and values hold for generated inputs.
  ImportOptions overrides;
  uint64_t seed = 0;
  /// If neither is given, the file's own kind decides.
  std::optional<double> tolerance;
  std::optional<double> min_cosine;
  /// If it is given, it also takes the place of recorded outputs.
  std::optional<ReferenceKind> reference;
  /// The folder for a mismatch's small case. The default is a new temporary one.
  std::filesystem::path case_folder;
  std::function<void(std::string)> progress = [](const std::string&) {};
};

struct Verdict {
  struct Run {
    std::string origin;
    /// Each input's name and type.
    std::vector<std::pair<std::string, std::string>> inputs;
    ReferenceKind reference = ReferenceKind::recorded;
    /// It is empty if all is right.
    std::string mismatch;
  };

  struct Output {
    std::string name;
    /// The worst over all runs. It is absent if the output was never compared.
    std::optional<Difference> worst;
    /// Why it was not compared in some run.
    std::string_view skip_reason;
    bool is_right = true;
  };

  struct Cause {
    std::string node;
    std::string rule;
    std::filesystem::path case_folder;
  };

  /// Returns the first mismatch of any run, or the empty text.
  std::string mismatch() const;

  std::string source;
  std::string file;
  /// The name of the reference that was run, if any was.
  std::string reference;
  bool is_weaker = false;
  bool is_lossy = false;
  Bounds bounds;
  std::vector<Run> runs;
  std::vector<Output> outputs;
  std::vector<std::string> unreached;
  std::optional<Cause> cause;
  /// Sentences on what else a reader should know.
  std::vector<std::string> notes;
};

/// Throws an `Error` if there can be no verdict.
Verdict verify(const std::filesystem::path& source, const std::filesystem::path& file,
               const Options& options);

void print_text(const Verdict& verdict);
void to_json(Json& json, const Verdict& verdict);

/// Returns the mismatch, with its node and rule, in one sentence, or nothing if all is right.
std::optional<Error> failure_of(const Verdict& verdict);

}  // namespace pith::verify
