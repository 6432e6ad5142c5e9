// Reads an ONNX file into the IR.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "converter/ports/labels.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/graph.h"

namespace pith {

class ModelFile;

/// How an input is worked out from 8-bit interleaved pixels: (pixel - mean) * scale.
struct ImageOptions {
  /// The letters of a pixel's bytes, as "rgba", and of the channels that the model takes. One grey
  /// channel is "y". Without `channels`, the model takes "rgb" or "y".
  std::string pixels;
  std::string channels;
  /// Each list has no number, one for all of the model's channels, or one for each.
  std::vector<float> mean;
  std::vector<float> scale;
};

struct ImportOptions {
  /// Shapes to override, by input name. -1 leaves a size as the model has it.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Sizes to override, by their name in the model's inputs.
  std::map<std::string, int64_t> dimensions;
  /// Ranges for open sizes: by their name, and by input name and axis.
  std::map<std::string, SizeRange> ranges;
  std::map<std::string, std::map<size_t, SizeRange>> axis_ranges;
  /// Inputs that become constants: one value for all elements, or a comma-separated list.
  std::map<std::string, std::string> values;
  /// Makes constants of the inputs that have defaults.
  bool freeze_defaults = false;
  /// Imports unknown operators as `custom`.
  bool allow_custom = false;
  FoldBudget fold_budget;

  /// Values of the main graph that become inputs, and those that become its only outputs.
  std::vector<std::string> from;
  std::vector<std::string> to;
  /// Further models, which run before and after it in this order.
  std::vector<std::filesystem::path> prepended;
  std::vector<std::filesystem::path> appended;
  /// For an input of one of those models, the name of the earlier output that feeds it.
  std::map<std::string, std::string> wires;
  /// The inputs that take pixels, by name.
  std::map<std::string, ImageOptions> images;

  /// Adds the nodes that stand in for an input of this declared type, once the others are there.
  using Maker = std::function<Value&(Module& module, const Type& declared)>;
  /// The inputs that the graph works out for itself, by name.
  std::map<std::string, Maker> made;
  /// One axis each of some inputs, by name, which the graph may take to have one size.
  std::map<std::string, size_t> equal_axes;
};

/// Something that stands in the way of converting a model.
struct Problem {
  /// The kind is `invalid` or `unsupported`.
  ErrorKind kind = ErrorKind::invalid;
  /// The node with its scope path, or the part of the model.
  std::string where;
  /// The cause, and what to try.
  std::string message;
};

/// What the source is like, whether or not it converts.
struct ImportReport {
  /// Each has only its name, its labels and the type that the model declares.
  std::vector<PortDescription> inputs;
  std::vector<PortDescription> outputs;
  PortLabels labels;
  /// The version of each domain. The default domain is "ai.onnx".
  std::map<std::string, int64_t> opsets;
  /// A count for each ONNX operator other than Constant, over all subgraphs.
  std::map<std::string, int64_t> operators;
  /// The model's file, then its external data files.
  std::vector<std::filesystem::path> files;
  uint64_t bytes = 0;
  std::vector<std::string> warnings;
  std::vector<Problem> problems;
};

struct Imported {
  /// It is null if there are problems.
  std::unique_ptr<Module> module;
  ImportReport report;
};

/// Throws an `Error` for a file that cannot be read as a model at all, or options that do not fit
/// it.
Imported import_onnx(const std::filesystem::path& path, const ImportOptions& options = {});
/// Imports a file that is open already, and may have been edited. It is cut and numbered in place.
Imported import_onnx(ModelFile& file, const ImportOptions& options);

/// Throws one `Error` that lists them all, with like ones grouped, if there are any. It is of the
/// kind `invalid` if any of them is.
void throw_if_problems(const ImportReport& report);

}  // namespace pith
