// ONNX Runtime, loaded when it is first asked for, so that Pith neither needs nor ships it.

#include <fmt/format.h>
#include <onnxruntime/core/session/onnxruntime_c_api.h>

#include <cstdlib>

#include "converter/system/system.h"
#include "tools/tensors/input_matching.h"
#include "tools/verify/runner.h"
#include "tools/verify/scratch.h"

namespace pith::verify {
namespace {

/// That of version 1.17. Later libraries still serve it.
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
  return entry != nullptr && entry()->GetApi(api_version) != nullptr ? entry() : nullptr;
}

const OrtApiBase* find_library() {
  system::default_environment("ORT_DISABLE_TELEMETRY", "1");
  if (const char* const chosen = std::getenv("PITH_ONNXRUNTIME")) {
    if (const OrtApiBase* base = load(chosen)) return base;
    throw Error(ErrorKind::usage,
                "PITH_ONNXRUNTIME is '{}', which is no library of ONNX Runtime 1.17 or later",
                chosen);
  }
  if (const ScriptResult found = run_python(find_in_python); found.succeeded) {
    if (const OrtApiBase* base = load(found.last_line)) return base;
  }
  return load(system::onnx_runtime_library);
}

const OrtApiBase* library() {
  static const OrtApiBase* const base = find_library();
  return base;
}

const OrtApi& api() { return *library()->GetApi(api_version); }

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const std::string message = api().GetErrorMessage(status);
  api().ReleaseStatus(status);
  throw RunFailure(message.substr(0, message.find('\n')));
}

/// Calls a function whose last parameter takes its result.
template <class Result>
Result get(auto function, auto... arguments) {
  Result result = {};
  check(function(arguments..., &result));
  return result;
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

template <class Object>
Owned<Object> make(void (*release)(Object*), auto function, auto... arguments) {
  return {get<Object*>(function, arguments...), release};
}

OrtAllocator* allocator() { return get<OrtAllocator*>(api().GetAllocatorWithDefaultOptions); }

OrtEnv* environment() {
  static OrtEnv* const lasting = [] {
    auto* made = get<OrtEnv*>(api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "pith");
    check(api().DisableTelemetryEvents(made));
    return made;
  }();
  return lasting;
}

void check_whole_bytes(std::optional<ElementType> element) {
  if (element && info(*element).bits >= 8) return;
  throw Error(ErrorKind::unsupported,
              "only numbers of 8 bits or more can be exchanged with ONNX Runtime");
}

Owned<OrtValue> value_of(const Constant& tensor) {
  check_whole_bytes(tensor.element());
  auto value =
      make(api().ReleaseValue, api().CreateTensorAsOrtValue, allocator(), tensor.shape().data(),
           tensor.shape().size(), static_cast<ONNXTensorElementDataType>(tensor.element()));
  if (tensor.count() > 0) {
    tensor.read(0, tensor.count(), get<void*>(api().GetTensorMutableData, value.get()));
  }
  return value;
}

Owned<OrtValue> strings_of(const Constant& indices, const Labels& labels) {
  auto value =
      make(api().ReleaseValue, api().CreateTensorAsOrtValue, allocator(), indices.shape().data(),
           indices.shape().size(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  const std::vector<std::string> strings = labels.strings_at(indices);
  for (size_t i = 0; i < strings.size(); ++i) {
    check(api().FillStringTensorElement(value.get(), strings[i].c_str(), i));
  }
  return value;
}

Owned<OrtValue> value_of(const PortValue& file, const Labels* labels) {
  if (labels != nullptr) return strings_of(file.tensors.front(), *labels);
  if (!cli::holds_sequence(file.container)) return value_of(file.tensors.front());
  std::vector<Owned<OrtValue>> items;
  std::vector<const OrtValue*> handles;
  for (const Constant& item : file.tensors) {
    handles.push_back(items.emplace_back(value_of(item)).get());
  }
  return make(api().ReleaseValue, api().CreateValue, handles.data(), handles.size(),
              ONNX_TYPE_SEQUENCE);
}

Shape shape_of(OrtValue* value) {
  const auto facts = make(api().ReleaseTensorTypeAndShapeInfo, api().GetTensorTypeAndShape, value);
  std::vector<int64_t> shape(get<size_t>(api().GetDimensionsCount, facts.get()));
  check(api().GetDimensions(facts.get(), shape.data(), shape.size()));
  return Shape(shape);
}

Constant tensor_of(OrtValue* value) {
  const auto facts = make(api().ReleaseTensorTypeAndShapeInfo, api().GetTensorTypeAndShape, value);
  const auto element = element_type_numbered(
      get<ONNXTensorElementDataType>(api().GetTensorElementType, facts.get()));
  check_whole_bytes(element);
  return Constant::copy(*element, shape_of(value), get<void*>(api().GetTensorMutableData, value));
}

/// The items of a sequence, or the keys and the values of a map.
std::vector<Owned<OrtValue>> parts_of(OrtValue* value) {
  std::vector<Owned<OrtValue>> parts;
  const auto count = static_cast<int>(get<size_t>(api().GetValueCount, value));
  parts.reserve(count);
  for (int i = 0; i < count; ++i) {
    parts.push_back(make(api().ReleaseValue, api().GetValue, value, i, allocator()));
  }
  return parts;
}

/// Of a tensor of strings, or of integer keys.
std::vector<std::string> texts_of(OrtValue* value, Labels::Kind kind) {
  std::vector<std::string> texts;
  if (kind == Labels::Kind::integer_keys) {
    for (const int64_t key : tensor_of(value).integers()) texts.push_back(std::to_string(key));
    return texts;
  }
  texts.resize(element_count(shape_of(value)));
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i].resize(get<size_t>(api().GetStringTensorElementLength, value, i));
    check(api().GetStringTensorElement(value, texts[i].size(), i, texts[i].data()));
  }
  return texts;
}

/// Strings as their indices, or maps as a matrix.
Constant tensor_of(OrtValue* value, const Labels& labels) {
  if (labels.kind == Labels::Kind::strings) {
    return labels.indices_of(texts_of(value, labels.kind), shape_of(value));
  }
  std::vector<Labels::Map> maps;
  for (const Owned<OrtValue>& map : parts_of(value)) {
    const std::vector<Owned<OrtValue>> halves = parts_of(map.get());
    const std::vector<std::string> keys = texts_of(halves[0].get(), labels.kind);
    const Constant values = tensor_of(halves[1].get());
    Labels::Map& entries = maps.emplace_back();
    for (int64_t i = 0; i < values.count(); ++i)
      entries[keys[i]] = static_cast<float>(values.real(i));
  }
  return labels.matrix_of(maps);
}

PortValue file_of(const std::string& name, OrtValue* value, const Labels* labels) {
  if (labels != nullptr) return {.name = name, .tensors = {tensor_of(value, *labels)}};
  if (value == nullptr || get<int>(api().HasValue, value) == 0) {
    return {.name = name, .container = Container::optional, .present = false};
  }
  if (get<int>(api().IsTensor, value) != 0) return {.name = name, .tensors = {tensor_of(value)}};
  PortValue sequence = {.name = name, .container = Container::sequence};
  for (const auto& item : parts_of(value)) sequence.tensors.push_back(tensor_of(item.get()));
  return sequence;
}

Owned<OrtSession> open_session(const Submodel& model) {
  OrtEnv* const logging = environment();
  const auto options = make(api().ReleaseSessionOptions, api().CreateSessionOptions);
  check(api().SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
  // Without VNNI, its products of bytes would otherwise overflow 16 bits.
  check(api().AddSessionConfigEntry(options.get(), "session.x64quantprecision", "1"));
  check(api().SetIntraOpNumThreads(options.get(), 1));
  // Where it can, it reads the file itself, so that it also judges how Pith reads the weights.
  if (OrtSession* session = nullptr; model.is_whole()) {
    api().ReleaseStatus(
        api().CreateSession(logging, model.source().c_str(), options.get(), &session));
    if (session != nullptr) return {session, api().ReleaseSession};
  }
  const std::string bytes = model.serialize();
  return make(api().ReleaseSession, api().CreateSessionFromArray, logging, bytes.data(),
              bytes.size(), options.get());
}

class OnnxRuntimeRunner final : public Runner {
 public:
  explicit OnnxRuntimeRunner(const Submodel& model)
      : inputs_(model.signature().inputs),
        outputs_(model.signature().outputs.begin(), model.signature().outputs.end()),
        labels_(model.labels()),
        session_(open_session(model)) {}

  NamedValues run(const NamedValues& feed) override {
    std::vector<const char*> input_names;
    std::vector<Owned<OrtValue>> owners;
    std::vector<const OrtValue*> inputs;
    for (const std::string& name : inputs_) {
      const auto value = feed.find(name);
      if (value == feed.end() || !value->second.present) continue;
      input_names.push_back(name.c_str());
      inputs.push_back(owners.emplace_back(value_of(value->second, labels_.of_input(name))).get());
    }
    std::vector<const char*> output_names;
    for (const std::string& name : outputs_) output_names.push_back(name.c_str());

    std::vector<OrtValue*> outputs(outputs_.size());
    const auto options = make(api().ReleaseRunOptions, api().CreateRunOptions);
    const auto run = [&] {
      check(api().Run(session_.get(), options.get(), input_names.data(), inputs.data(),
                      inputs.size(), output_names.data(), outputs.size(), outputs.data()));
      for (OrtValue* output : outputs) owners.emplace_back(output, api().ReleaseValue);
    };
    watch(run, [&] { api().ReleaseStatus(api().RunOptionsSetTerminate(options.get())); });

    NamedValues answer;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string name = output_names[i];
      answer.emplace(name, file_of(name, outputs[i], labels_.of_output(name)));
    }
    return answer;
  }

 private:
  std::vector<std::string> inputs_;
  Names outputs_;
  PortLabels labels_;
  Owned<OrtSession> session_;
};

}  // namespace

std::optional<std::string> onnx_runtime_version() {
  if (library() == nullptr) return std::nullopt;
  return library()->GetVersionString();
}

std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model) {
  return std::make_unique<OnnxRuntimeRunner>(model);
}

}  // namespace pith::verify
