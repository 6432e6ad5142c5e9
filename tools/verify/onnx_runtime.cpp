// ONNX Runtime, loaded when it is first asked for, so that Pith neither needs nor ships it.

#define ORT_API_MANUAL_INIT
#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <cstdlib>

#include "converter/system/system.h"
#include "tools/verify/runner.h"
#include "tools/verify/scratch.h"

namespace pith::verify {
namespace {

/// This is the API of 1.17, which later libraries still serve. The header is newer, so only those
/// of its wrappers may be used that call what 1.17 has.
constexpr uint32_t api_version = 17;

constexpr std::string_view find_in_python = R"(
import importlib.util, pathlib
package = pathlib.Path(importlib.util.find_spec("onnxruntime").origin).parent
print(next(path for pattern in ("libonnxruntime.*", "onnxruntime.dll")
           for path in package.glob("capi/" + pattern)))
)";

const OrtApiBase* load(const std::string& path) {
  const auto entry =
      reinterpret_cast<decltype(&OrtGetApiBase)>(system::load_symbol(path, "OrtGetApiBase"));
  if (entry == nullptr || entry()->GetApi(api_version) == nullptr) return nullptr;
  Ort::InitApi(entry()->GetApi(api_version));
  return entry();
}

const OrtApiBase* find_library() {
  system::default_environment("ORT_DISABLE_TELEMETRY", "1");
  if (const char* const chosen = std::getenv("PITH_ONNXRUNTIME")) {
    if (const OrtApiBase* base = load(chosen)) return base;
    throw Error(ErrorKind::usage,
                "PITH_ONNXRUNTIME is '{}', which is no library of ONNX Runtime 1.17 or later",
                chosen);
  }
  if (const ScriptResult found = run_python(find_in_python); found.status == 0) {
    if (const OrtApiBase* base = load(found.last_line)) return base;
  }
  return load(system::onnx_runtime_library);
}

const OrtApiBase* library() {
  static const OrtApiBase* const base = find_library();
  return base;
}

/// Calls into ONNX Runtime, and turns its failure into a `RunFailure`.
auto calling(const auto& call) {
  try {
    return call();
  } catch (const Ort::Exception& failure) {
    const std::string_view message = failure.what();
    throw RunFailure(message.substr(0, message.find('\n')));
  }
}

const Ort::Env& environment() {
  static const Ort::Env* const lasting =
      &(new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "pith"))->DisableTelemetryEvents();
  return *lasting;
}

void check_whole_bytes(std::optional<ElementType> element) {
  if (element && info(*element).bits >= 8) return;
  throw Error(ErrorKind::unsupported,
              "only numbers of 8 bits or more can be exchanged with ONNX Runtime");
}

Ort::Value empty_tensor(const Shape& shape, ONNXTensorElementDataType element) {
  return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(),
                                  element);
}

Ort::Value value_of(const Constant& tensor) {
  check_whole_bytes(tensor.element());
  Ort::Value value =
      empty_tensor(tensor.shape(), static_cast<ONNXTensorElementDataType>(tensor.element()));
  if (tensor.count() > 0) tensor.read(0, tensor.count(), value.GetTensorMutableRawData());
  return value;
}

Ort::Value strings_of(const Constant& indices, const Labels& labels) {
  Ort::Value value = empty_tensor(indices.shape(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  size_t index = 0;
  for (const std::string& text : labels.strings_at(indices)) {
    value.FillStringTensorElement(text.c_str(), index++);
  }
  return value;
}

Ort::Value value_of(const PortValue& given, const Labels* labels) {
  if (labels != nullptr) return strings_of(given.tensors.front(), *labels);
  if (!is_sequence(given.container)) return value_of(given.tensors.front());
  std::vector<Ort::Value> items;
  for (const Constant& item : given.tensors) items.push_back(value_of(item));
  return Ort::Value::CreateSequence(items);
}

Shape shape_of(const Ort::Value& value) {
  return Shape(value.GetTensorTypeAndShapeInfo().GetShape());
}

Constant tensor_of(Ort::Value value) {
  const auto element = element_type_numbered(value.GetTensorTypeAndShapeInfo().GetElementType());
  check_whole_bytes(element);
  return Constant::copy(*element, shape_of(value), value.GetTensorMutableRawData());
}

/// Returns an item of a sequence, or the keys (0) or the values (1) of a map.
Ort::Value item_of(const Ort::Value& value, size_t index) {
  return value.GetValue(static_cast<int>(index), Ort::AllocatorWithDefaultOptions());
}

/// Reads a tensor of strings, or of integer keys.
std::vector<std::string> texts_of(Ort::Value value, Labels::Kind kind) {
  std::vector<std::string> texts(element_count(shape_of(value)));
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i] = kind == Labels::Kind::integer_keys
                   ? std::to_string(value.GetTensorMutableData<int64_t>()[i])
                   : value.GetStringTensorElement(i);
  }
  return texts;
}

/// Returns strings as their indices, or maps as a matrix.
Constant tensor_of(Ort::Value value, const Labels& labels) {
  if (labels.kind == Labels::Kind::strings) {
    const Shape shape = shape_of(value);
    return labels.indices_of(texts_of(std::move(value), labels.kind), shape);
  }
  std::vector<Labels::Map> maps(value.GetCount());
  for (size_t row = 0; row < maps.size(); ++row) {
    const Ort::Value map = item_of(value, row);
    const std::vector<std::string> keys = texts_of(item_of(map, 0), labels.kind);
    const std::vector<double> values = tensor_of(item_of(map, 1)).reals();
    for (size_t i = 0; i < keys.size(); ++i) maps[row][keys[i]] = static_cast<float>(values[i]);
  }
  return labels.matrix_of(maps);
}

PortValue port_value(const std::string& name, Ort::Value value, const Labels* labels) {
  if (labels != nullptr) return {.name = name, .tensors = {tensor_of(std::move(value), *labels)}};
  if (value == nullptr || !value.HasValue()) {
    return {.name = name, .container = Container::optional, .present = false};
  }
  if (value.IsTensor()) return {.name = name, .tensors = {tensor_of(std::move(value))}};
  PortValue sequence = {.name = name, .container = Container::sequence};
  for (size_t i = 0; i < value.GetCount(); ++i)
    sequence.tensors.push_back(tensor_of(item_of(value, i)));
  return sequence;
}

Ort::Session open_session(const Submodel& model) {
  const Ort::Env& logging = environment();
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1);
  // Without VNNI, its products of bytes would otherwise overflow 16 bits.
  options.AddConfigEntry("session.x64quantprecision", "1");
  try {
    // Where it can, it reads the file itself, so that it also judges how Pith reads the weights.
    if (model.is_whole()) return {logging, model.source().c_str(), options};
  } catch (const Ort::Exception&) {  // NOLINT(bugprone-empty-catch)
    // Pith reads files that it does not, such as those whose nodes are out of order.
  }
  const std::string bytes = model.serialize();
  return {logging, bytes.data(), bytes.size(), options};
}

class OnnxRuntimeRunner final : public Runner {
 public:
  explicit OnnxRuntimeRunner(const Submodel& model)
      : inputs_(model.signature().inputs),
        outputs_(model.signature().outputs.begin(), model.signature().outputs.end()),
        labels_(model.labels()),
        session_(open_session(model)) {}

  NamedValues run(const NamedValues& feed) override {
    return calling([&] { return answer(feed); });
  }

 private:
  NamedValues answer(const NamedValues& feed) {
    std::vector<const char*> input_names;
    std::vector<Ort::Value> inputs;
    for (const std::string& name : inputs_) {
      const auto value = feed.find(name);
      if (value == feed.end() || !value->second.present) continue;
      input_names.push_back(name.c_str());
      inputs.push_back(value_of(value->second, labels_.of_input(name)));
    }
    std::vector<const char*> names;
    for (const std::string& name : outputs_) names.push_back(name.c_str());

    std::vector<Ort::Value> outputs;
    Ort::RunOptions options;
    const auto work = [&] {
      outputs = session_.Run(options, input_names.data(), inputs.data(), inputs.size(),
                             names.data(), names.size());
    };
    watch(work, [&] { options.SetTerminate(); });

    NamedValues all;
    for (size_t i = 0; i < names.size(); ++i) {
      all.emplace(names[i],
                  port_value(names[i], std::move(outputs[i]), labels_.of_output(names[i])));
    }
    return all;
  }

  std::vector<std::string> inputs_;
  Names outputs_;
  PortLabels labels_;
  Ort::Session session_;
};

}  // namespace

std::optional<std::string> onnx_runtime_version() {
  if (library() == nullptr) return std::nullopt;
  return library()->GetVersionString();
}

std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model) {
  return calling([&] { return std::make_unique<OnnxRuntimeRunner>(model); });
}

}  // namespace pith::verify
