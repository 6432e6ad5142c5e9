// What an output format adds to the pipeline, and how its files are read back and run.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "converter/halves/halves.h"
#include "converter/integers/integers.h"
#include "converter/options/options.h"
#include "converter/pipeline/stored_model.h"
#include "converter/system/output.h"

namespace pith {

/// A module on its way through the pipeline, and what the steps have found so far.
struct Conversion {
  Module& module;
  const ConvertOptions& options;
  /// A back end adds what it cannot express to the problems.
  ImportReport& source;
  /// How the weights are to be rounded. A back end may adapt this to its format.
  WeightOptions rounding = options.weights;
  /// A format without half-float activations turns these off.
  HalfOptions halves = options.halves;
  HalfScope half_scope = {};
  /// Whether calibration is to leave no float between products, as an NPU needs it.
  bool wants_whole_integers = options.ports.has_value();
  /// The numbers that a file shows for open sizes, in a format that needs some.
  SizeGuesses stand_in_sizes = {};
  RuleHits rule_hits = {};
  std::vector<LayerReport> layers = {};
  std::vector<ProductReport> products = {};
  std::vector<WeightReport> weights = {};
};

/// Each function throws an `Error`.
struct Backend {
  /// A Python script that runs the format's files in its own runtime. It is called as
  ///
  ///   script MODEL FOLDER on|off SECONDS
  ///
  /// and turns the folder's input_K.npy into output_K.npy, with or without the default delegate.
  /// It fails with the cause as its last line, and with status 3 if `package` is not installed.
  struct Interpreter {
    std::string_view runtime;
    std::string_view package;
    std::string_view script;
  };

  /// Returns the name that JSON reports give the format.
  std::string_view name() const { return extension.substr(1); }

  std::string_view extension;
  Output::Kind output = Output::Kind::file;

  /// Refuses the options that the format has no use for, before any work is done.
  void (*check)(const ConvertOptions& options);
  /// Adapts the ports and the rounding, before the optimizer runs.
  void (*prepare)(Conversion& conversion) = [](Conversion&) {};
  /// Brings the optimized and rounded module into the forms that `write` takes, and closes it.
  void (*lower)(Conversion& conversion);
  void (*write)(Conversion& conversion, Output& output);

  /// Fills in all but the format, the path and the bytes.
  StoredModel (*describe)(const std::filesystem::path& path);
  std::vector<StoredWeight> (*read_weights)(const std::filesystem::path& path);

  /// The names of the delegates that `describe` reports on.
  std::span<const std::string_view> delegates = {};
  /// It is absent for the format that Pith's own runtime runs.
  std::optional<Interpreter> interpreter = {};
};

}  // namespace pith
