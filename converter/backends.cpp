#include "converter/backends.h"

#include <fmt/ranges.h>

#include <ranges>
#include <string>
#include <string_view>

#include "converter/litert/backend.h"
#include "converter/pith/backend.h"
#include "converter/ports/names.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

constexpr std::array all_backends = {&pith_backend, &litert::backend};

struct Format {
  std::string_view name;
  /// The endings of its files' names, separated by spaces.
  std::string_view endings;
};

constexpr Format other_formats[] = {
    {"Arm NN", ".armnn"},
    {"Ascend", ".om"},
    {"Caffe", ".caffemodel .prototxt"},
    {"Core ML", ".mlpackage .mlmodel .mlmodelc .mlarchive .coreml .mlpackage.zip"},
    {"Darknet", ".weights"},
    {"ExecuTorch", ".pte .ptd"},
    {"GGUF", ".gguf .ggml"},
    {"Hailo", ".hef"},
    {"IREE", ".vmfb"},
    {"Keras", ".keras .h5 .hdf5"},
    {"LiteRT-LM", ".litertlm"},
    {"MediaPipe", ".task"},
    {"MindSpore", ".ms .mindir"},
    {"MLIR", ".mlir .mlirbc"},
    {"MNN", ".mnn"},
    {"ncnn", ".param .ncnn .ncnn.bin .pnnx .pnnx.bin"},
    {"NNEF", ".nnef"},
    {"NumPy", ".npy .npz"},
    {"ONNX", ".onnx .onnxtxt .onnxtext .onnxjson .onnx_data .onnx.data .onnx.gz"},
    {"ONNX Runtime", ".ort"},
    {"OpenVINO", ".xml .blob"},
    {"Paddle", ".pdmodel .pdiparams .pdparams .nb"},
    {"pickle", ".pkl .pickle .joblib"},
    {"PMML", ".pmml"},
    {"PyTorch", ".pt .pth .pt2 .ptl .torchscript .ckpt"},
    {"Qualcomm", ".dlc"},
    {"RKNN", ".rknn"},
    {"safetensors", ".safetensors"},
    {"Tengine", ".tmfile"},
    {"TensorFlow", ".pb .pbtxt .savedmodel .lite .tfl"},
    {"TensorRT", ".engine .plan .trt .uff"},
    {"TNN", ".tnnproto .tnnmodel"},
    {"Vitis AI", ".xmodel"},
};

/// Returns the last name in a path, in lower case. Some formats are folders, so a slash may follow
/// it.
std::string last_name(const std::filesystem::path& path) {
  const std::filesystem::path normal = path.lexically_normal();
  return lower_case((normal.has_filename() ? normal : normal.parent_path()).filename().string());
}

}  // namespace

const Backend& backend_for(const std::filesystem::path& path) {
  for (const Backend* backend : all_backends) {
    if (last_name(path).ends_with(backend->extension)) return *backend;
  }
  return pith_backend;
}

void check_output_name(const std::filesystem::path& path) {
  const std::string name = last_name(path);
  for (const Format& format : other_formats) {
    for (const auto word : std::views::split(format.endings, ' ')) {
      const std::string_view ending(word.begin(), word.end());
      if (!name.ends_with(ending)) continue;
      throw Error(ErrorKind::usage,
                  "the output '{}' would be no {} file, which {} stands for; name it {}",
                  path.string(), format.name, ending,
                  fmt::join(all_backends | std::views::transform(&Backend::extension), " or "));
    }
  }
}

}  // namespace pith
