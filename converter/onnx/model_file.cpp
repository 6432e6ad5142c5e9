#include "converter/onnx/model_file.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <climits>
#include <fstream>
#include <optional>

#include "converter/onnx/foreign_format.h"
#include "converter/onnx/wire_format.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

/// Checks the file's size before it is mapped, which a small address space might not allow.
fs::path checked_size(const fs::path& path) {
  std::error_code no_file;
  if (fs::file_size(path, no_file) <= INT_MAX || no_file) return path;
  std::array<char, telling_bytes> head = {};
  std::ifstream(path, std::ios::binary).read(head.data(), head.size());
  throw Error(ErrorKind::invalid, "{} is {}", path.string(),
              foreign_format(std::as_bytes(std::span(head)))
                  .value_or("larger than the 2 GiB that an ONNX file can be. Save the model with "
                            "external data"));
}

bool parse(const std::string& bytes, onnx::ModelProto& model) {
  if (bytes.size() > INT_MAX) return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  // Each subgraph is a graph in an attribute in a node; the rest is room for types.
  stream.SetRecursionLimit(3 * limits::subgraph_depth + 32);
  return model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

/// Says what the file is, if it is not a whole model.
std::optional<std::string> read_model(std::span<const std::byte> file, onnx::ModelProto& model) {
  if (file.empty()) return "empty";
  const Skeleton skeleton = strip_weights(file);
  const bool parsed = skeleton.fault == Skeleton::Fault::none && parse(skeleton.bytes, model);
  if (parsed && model.has_graph() && model.has_ir_version()) {
    // The opsets come after the graph. A very old IR version has none, and is refused later.
    const bool lacks_opsets = model.opset_import_size() == 0 && model.graph().node_size() > 0 &&
                              model.ir_version() >= onnx::IR_VERSION_2017_11_3;
    if (lacks_opsets) return "truncated, or not a valid ONNX model: it imports no opset";
    return std::nullopt;
  }
  if (auto format = foreign_format(file)) return format;

  // Writers put the fields in order, so a model starts with the tag of its IR version.
  if (file[0] != std::byte{onnx::ModelProto::kIrVersionFieldNumber << 3}) {
    return parsed && model.has_graph() ? "not a valid ONNX model: it states no IR version"
                                       : "not an ONNX model";
  }
  if (parsed) return "truncated, or not an ONNX model: it holds no graph";
  if (skeleton.fault == Skeleton::Fault::truncated) {
    return "truncated: it ends in the middle of the model. Copy or download it again";
  }
  return "damaged, or not an ONNX model: it does not parse";
}

}  // namespace

ModelFile::ModelFile(const std::filesystem::path& path)
    : proto_(google::protobuf::Arena::Create<onnx::ModelProto>(&arena_)),
      tensors_(checked_size(path)) {
  if (const auto verdict = read_model(tensors_.source(), *proto_)) {
    throw Error(ErrorKind::invalid, "{} is {}", path.string(), *verdict);
  }
  if (proto_->ir_version() < onnx::IR_VERSION_2017_11_3) {
    throw Error(ErrorKind::unsupported,
                "{} has IR version {}, and Pith reads 3 and later. Export the model again",
                path.string(), proto_->ir_version());
  }
}

}  // namespace pith
