// Reads and writes the .pb files in which ONNX's tools keep a model's inputs and outputs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "converter/ports/labels.h"
#include "optimizer/ir/constant.h"

namespace pith {

/// A TensorProto, a SequenceProto of tensors, or an OptionalProto of either.
struct PortValue {
  /// The name may be empty.
  std::string name;
  Container container = Container::tensor;
  /// The tensor, or the container's items.
  std::vector<Constant> tensors;
  /// It is false for an optional that holds nothing.
  bool present = true;
};

/// The bytes do not say which message they are, so the caller does. With a port's `labels`, strings
/// become their indices and a sequence of maps a matrix. Throws an `Error`.
PortValue read_port_value(const std::filesystem::path& path,
                          Container container = Container::tensor, const Labels* labels = nullptr);

/// Returns the name in a file that holds any of the three messages, or else an empty one.
std::string read_tensor_name(const std::filesystem::path& path);

/// Returns the bytes of the value's .pb file.
std::string serialize(const PortValue& value);

}  // namespace pith
