// Writes the nodes that go beside an ONNX node, or in its place, in ONNX's text syntax.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>

#include "optimizer/ir/constant.h"

namespace pith {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// In its texts, `inK` and `outK` stand for the node's operands and results.
class Expansion {
 public:
  /// Appends to `nodes`. `prefix` makes all other names unique.
  Expansion(const onnx::NodeProto& node, std::string prefix, Nodes& nodes)
      : node_(node), prefix_(std::move(prefix)), nodes_(nodes) {}

  void add(std::string_view text);
  /// These add a Constant.
  void add(std::string_view name, const Constant& values);
  void add(std::string_view name, float number) { add(name, Constant::of<float>({}, {number})); }

  /// Returns what a name in the texts becomes.
  std::string name_for(const std::string& local) const;

 private:
  const onnx::NodeProto& node_;
  std::string prefix_;
  Nodes& nodes_;
};

}  // namespace pith
