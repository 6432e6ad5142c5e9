#include "converter/onnx/model_file.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>
#include <optional>
#include <string_view>

#include "converter/onnx/wire_format.h"
#include "optimizer/error.h"

namespace pith {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view verdict;
};

constexpr std::string_view web_page =
    "an HTML page, not a model. Download the raw file, rather than the page about it";

constexpr Signature signatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model. Run `git lfs pull`"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint. Unpack it, or export it with torch.onnx.export"},
    {0, "\x80\x02", "a pickle, such as a PyTorch checkpoint. Export it with torch.onnx.export"},
    {0, "\x80\x03", "a Python pickle. Export the model to ONNX first"},
    {0, "\x80\x04", "a Python pickle. Export the model to ONNX first"},
    {0, "\x80\x05", "a Python pickle. Export the model to ONNX first"},
    {4, "\0\0\0\0{"sv,
     "a safetensors file, which holds weights but no graph. Export the model to ONNX first"},
    {4, "TFL3", "a TFLite model, not an ONNX one"},
    {4, "PITH", "a .pith file, which is converted already"},
    {4, "ORTM", "in ONNX Runtime's own .ort format. Give the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF model, not an ONNX one"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model. Export it to ONNX first"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0, "\x1f\x8b", "compressed with gzip. Unpack it first"},
};

std::optional<std::string_view> foreign_format(std::span<const std::byte> file) {
  const std::string_view head(reinterpret_cast<const char*>(file.data()),
                              std::min<size_t>(file.size(), 512));
  for (const auto& [offset, bytes, verdict] : signatures) {
    if (head.size() >= offset && head.substr(offset).starts_with(bytes)) return verdict;
  }
  for (const std::string_view tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"}) {
    if (head.find(tag) != std::string_view::npos) return web_page;
  }
  return std::nullopt;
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
std::optional<std::string_view> read_model(std::span<const std::byte> file,
                                           onnx::ModelProto& model) {
  if (file.empty()) return "empty";
  if (file.size() > INT_MAX) {
    return foreign_format(file).value_or(
        "larger than the 2 GiB that an ONNX file can be. Save the model with external data");
  }
  const Skeleton skeleton = strip_weights(file);
  const bool parsed = skeleton.fault == Skeleton::Fault::none && parse(skeleton.bytes, model);
  if (parsed && model.has_graph() && model.has_ir_version()) return std::nullopt;
  if (const auto format = foreign_format(file)) return format;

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
    : proto_(google::protobuf::Arena::Create<onnx::ModelProto>(&arena_)), tensors_(path) {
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
