// An ONNX file, mapped and parsed.
#pragma once

#include <google/protobuf/arena.h>
#include <onnx/onnx_pb.h>

#include <filesystem>

#include "converter/onnx/tensor_reader.h"

namespace pith {

class ModelFile {
 public:
  /// Throws an `Error` that says what the file is instead, if it is no ONNX model.
  explicit ModelFile(const std::filesystem::path& path);

  const onnx::ModelProto& proto() const { return *proto_; }
  onnx::ModelProto& proto() { return *proto_; }
  /// The constants that it makes outlive the file.
  TensorReader& tensors() { return tensors_; }

 private:
  google::protobuf::Arena arena_;
  onnx::ModelProto* proto_;
  TensorReader tensors_;
};

}  // namespace pith
