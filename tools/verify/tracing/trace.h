// Narrows a mismatch down to an ONNX node, and to the rewrite that causes it.
//
// Watching values inside the converted model would undo the fusions that may be at fault. So parts
// of the ONNX model are converted and compared instead: the shortest wrong beginning ends in the
// first node that shows the error, and that node with a few before it is the case to keep. If it
// needs those, the error may be theirs and only magnified by it, so they are searched more finely.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/verify/source/reference.h"

namespace pith::verify {

struct Case {
  Submodel model;
  NamedValues feed;
};

/// How a model is converted and run.
struct Treatment {
  /// These must not name an input.
  ConvertOptions options;
  RunMode mode;
  /// It replaces the default budget.
  std::optional<double> tolerance;
};

struct Culprit {
  /// The node, with its scope path.
  std::string node;
  /// It is empty if the case is wrong before any rewrite.
  std::string rule;
  Case smallest;
  NamedValues expected;
};

/// Returns nothing if the source converts right. Throws an `Error` if the reference cannot run a
/// submodel of it.
std::optional<Culprit> trace(const SourceModel& source, const NamedValues& feed,
                             const Treatment& treatment, Reference& reference);

/// Writes model.onnx and test_data_set_0/{input,output}_K.pb.
void save_case(const Culprit& culprit, const std::filesystem::path& folder);

/// Throws a usage error if it holds anything but an earlier case.
void check_case_folder(const std::filesystem::path& folder);

}  // namespace pith::verify
