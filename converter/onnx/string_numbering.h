// Rewrites a model that has strings into one that has their indices, ahead of import.
//
// A classifier only picks its strings and an encoder only looks them up, so numbers do as well:
//
//   OneHotEncoder<cats_strings = ["S", "M"]>(size)  ->  OneHotEncoder<cats_int64s = [0, 1]>(size)
//
// Values whose strings can meet, as in a Concat, share one vocabulary: all the strings that the
// nodes around them name, in order of first mention. It becomes the labels of their ports. The
// caller's strings may be in no vocabulary, so they can reach an encoder but not an output.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "converter/onnx/import.h"

namespace onnx {
class ModelProto;
class NodeProto;
}  // namespace onnx

namespace pith {

struct Numbering {
  /// These include the labels of the outputs of ZipMap, which stays for its importer.
  PortLabels labels;
  /// The nodes that use strings or maps in any other way, each with what to say of it.
  std::unordered_map<const onnx::NodeProto*, std::string> refusals;
  /// The outputs that the caller's strings would reach.
  std::vector<std::string> open_outputs;
};

/// Looks only at the main graph.
Numbering number_strings(onnx::ModelProto& model);

/// Returns the options with indices for the strings that they set inputs to.
ImportOptions with_indices(ImportOptions options, const PortLabels& labels);

}  // namespace pith
