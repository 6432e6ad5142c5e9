// The child process that runs ONNX Runtime.

#define ORT_API_MANUAL_INIT
#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <iostream>

#include "converter/system/system.h"
#include "tools/verify/runtimes/buffered_caches.h"
#include "tools/verify/runtimes/onnx_runtime.h"

namespace pith::verify {
namespace {

/// This is the API of 1.17, which later libraries still serve. The header is newer, so only those
/// of its wrappers may be used that call what 1.17 has.
constexpr uint32_t api_version = 17;

/// Returns the library's version.
std::string load_library() {
  system::default_environment("ORT_DISABLE_TELEMETRY", "1");
  // Otherwise a QMoE with blocks of 8 bits rounds its inputs to bytes, whatever its accuracy_level.
  system::default_environment("ORT_QMOE_CPU_QNBIT_GEMM", "0");
  const char* const chosen = std::getenv("PITH_ONNXRUNTIME");
  const std::filesystem::path own = system::own_program().parent_path().parent_path() / "lib" /
                                    "pith" / system::onnx_runtime_library;
  const auto entry = reinterpret_cast<decltype(&OrtGetApiBase)>(
      system::load_symbol(chosen != nullptr ? chosen : own, "OrtGetApiBase"));
  if (entry != nullptr && entry()->GetApi(api_version) != nullptr) {
    Ort::InitApi(entry()->GetApi(api_version));
    return entry()->GetVersionString();
  }
  if (chosen == nullptr) {
    throw Error(ErrorKind::system, "ONNX Runtime, which comes with Pith as '{}', does not load",
                own.string());
  }
  throw Error(ErrorKind::usage,
              "PITH_ONNXRUNTIME is '{}', which is no library of ONNX Runtime 1.17 or later",
              chosen);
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

/// Returns a tensor with the same memory, which must outlast it.
Ort::Value alias_of(Ort::Value& tensor) {
  const Shape shape = shape_of(tensor);
  const ONNXTensorElementDataType element = tensor.GetTensorTypeAndShapeInfo().GetElementType();
  const size_t bytes = element_count(shape) * size_of(*element_type_numbered(element));
  return Ort::Value::CreateTensor(tensor.GetTensorMemoryInfo(), tensor.GetTensorMutableRawData(),
                                  bytes, shape.data(), shape.size(), element);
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

Ort::SessionOptions plain_options() {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1);
  return options;
}

class Worker {
 public:
  explicit Worker(const Submodel& model)
      : signature_(model.signature()),
        labels_(model.labels()),
        caches_(buffered_caches(model)),
        session_(environment_.DisableTelemetryEvents(), model.source().c_str(), plain_options()) {}

  void serve(const std::filesystem::path& folder) {
    worker::send(answer(worker::receive(signature_.inputs, folder)), signature_.outputs, folder);
  }

 private:
  NamedValues answer(const NamedValues& feed) {
    std::vector<const char*> input_names;
    std::vector<Ort::Value> inputs;
    for (const auto& [name, value] : feed) {
      if (!value.present) continue;
      input_names.push_back(name.c_str());
      inputs.push_back(value_of(value, labels_.of_input(name)));
    }
    const Names distinct(signature_.outputs.begin(), signature_.outputs.end());
    std::vector<const char*> names;
    std::vector<Ort::Value> outputs;
    for (const std::string& name : distinct) {
      names.push_back(name.c_str());
      outputs.emplace_back(nullptr);
      const auto cache = std::ranges::find(caches_, name, &BufferedCache::present);
      for (size_t i = 0; cache != caches_.end() && i < inputs.size(); ++i) {
        if (cache->is_shared() && input_names[i] == cache->past)
          outputs.back() = alias_of(inputs[i]);
      }
    }
    session_.Run(Ort::RunOptions(), input_names.data(), inputs.data(), inputs.size(), names.data(),
                 outputs.data(), names.size());

    NamedValues all;
    for (size_t i = 0; i < names.size(); ++i) {
      all.emplace(names[i],
                  port_value(names[i], std::move(outputs[i]), labels_.of_output(names[i])));
    }
    return all;
  }

  Submodel::Signature signature_;
  PortLabels labels_;
  std::vector<BufferedCache> caches_;
  Ort::Env environment_{ORT_LOGGING_LEVEL_FATAL, "pith"};
  Ort::Session session_;
};

/// Prints what `work` returns, or why it failed. Returns whether it succeeded.
bool report(FunctionRef<std::string()> work) {
  try {
    const std::string text = work();
    std::cout << worker::success << text << '\n' << std::flush;
    return true;
  } catch (const std::exception& failure) {
    const std::string_view cause = failure.what();
    std::cout << cause.substr(0, cause.find('\n')) << '\n' << std::flush;
    return false;
  }
}

}  // namespace

void worker::serve(const std::filesystem::path& model) {
  std::optional<Worker> worker;
  const auto load_model = [&] {
    worker.emplace(Submodel(model));
    return "";
  };
  if (!report([] { return load_library(); }) || !report(load_model)) std::_Exit(1);
  // Runs are on another thread, so that this one ends the process as soon as its parent has gone.
  std::future<bool> run;
  for (std::string folder; std::getline(std::cin, folder);) {
    run = std::async(std::launch::async, [&worker, folder] {
      return report([&] {
        worker->serve(folder);
        return "";
      });
    });
  }
  std::_Exit(0);
}

}  // namespace pith::verify
