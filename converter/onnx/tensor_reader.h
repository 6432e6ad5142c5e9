// Makes constants of ONNX's tensors, wherever and however their data is stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "optimizer/ir/constant.h"
#include "runtime_stub/system/mapped_file.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace pith {

/// Everything here throws an `Error` on bad input.
class TensorReader {
 public:
  /// Maps the file that the tensors come from.
  explicit TensorReader(const std::filesystem::path& path);

  std::span<const std::byte> source() const { return source_->bytes(); }

  /// A `segment` is taken as the place of the data in the source: see wire_format.h.
  Constant read(const onnx::TensorProto& tensor);
  Constant read(const onnx::SparseTensorProto& tensor);

  /// Lists the source, then the external data files that were read.
  std::vector<std::filesystem::path> files() const;
  /// Returns the total size of those files.
  uint64_t file_bytes() const;

 private:
  struct Data {
    std::span<const std::byte> bytes;
    std::shared_ptr<const void> owner;
  };

  Data stored_data(const onnx::TensorProto& tensor, ElementType element, size_t expected);
  Data external_data(const onnx::TensorProto& tensor, size_t expected);
  const std::shared_ptr<const MappedFile>& data_file(const std::string& location);

  std::filesystem::path path_;
  std::shared_ptr<const MappedFile> source_;
  /// The key is a file's location from the source's folder.
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> data_files_;
};

}  // namespace pith
