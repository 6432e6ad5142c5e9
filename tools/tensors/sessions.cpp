#include "tools/tensors/sessions.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "converter/litert/labels.h"
#include "converter/litert/reader.h"
#include "runtime_stub/api/handles.h"
#include "runtime_stub/session/memory_estimate.h"
#include "tools/cli/contents/size_needs.h"
#include "tools/cli/flags.h"

namespace pith::cli {
namespace {

ErrorKind kind_of(pith_status status) {
  switch (status) {
    case PITH_INVALID_INPUT:
    case PITH_INVALID_MODEL: return ErrorKind::invalid;
    case PITH_UNSUPPORTED: return ErrorKind::unsupported;
    default: return ErrorKind::system;
  }
}

std::vector<PortReport> labeled(std::vector<PortReport> ports,
                                const std::map<std::string, Labels>& labels) {
  for (PortReport& port : ports) {
    if (labels.contains(port.name)) port.labels = labels.at(port.name);
  }
  return ports;
}

std::vector<PortReport> describe(const std::vector<runtime::LoadedModel::Port>& ports,
                                 const Model& model, LabelsView (Model::*labels)(size_t) const) {
  std::vector<PortReport> reports;
  reports.reserve(ports.size());
  for (const runtime::LoadedModel::Port& port : ports) {
    reports.push_back({port.name, runtime::describe(port),
                       port.default_constant != runtime::no_value,
                       copy_of((model.*labels)(reports.size()))});
  }
  return reports;
}

void check_exists(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) {
    throw Error(ErrorKind::invalid, "{} does not exist", path);
  }
}

std::optional<WorkingMemory> forecast_memory(const runtime::LoadedModel& model) {
  const std::optional<std::vector<Shape>> shapes = largest_shapes(model);
  runtime::MemoryEstimate forecast;
  if (!shapes || !runtime::estimate_memory(model, *shapes, forecast).ok()) return std::nullopt;
  const auto has_range = [](const runtime::LoadedModel::Port& in) {
    return in.sizes != in.most_sizes;
  };
  return WorkingMemory{forecast.working_bytes, !forecast.complete,
                       std::ranges::any_of(model.inputs, has_range)};
}

std::vector<PortReport> describe(const litert::Subgraph& graph,
                                 std::span<const litert::TensorId> ports) {
  std::vector<PortReport> reports;
  for (const litert::TensorId id : ports) {
    const litert::Tensor& tensor = graph.tensors[id];
    std::vector<std::string> sizes;
    for (const int32_t size : tensor.signature)
      sizes.push_back(size < 0 ? "?" : std::to_string(size));
    if (!tensor.ranked) sizes = {"*"};
    reports.push_back(
        {tensor.name, fmt::format("{}[{}]", name_of(tensor.element), fmt::join(sizes, ","))});
  }
  return reports;
}

PithModelReport describe(litert::TfliteModel model, const std::string& path) {
  const PortLabels labels = take_labels(model);
  const litert::Subgraph& main = model.subgraphs.front();
  PithModelReport report = {.path = path,
                            .bytes = std::filesystem::file_size(path),
                            .inputs = labeled(describe(main, main.inputs), labels.inputs),
                            .outputs = labeled(describe(main, main.outputs), labels.outputs)};
  for (const litert::Subgraph& graph : model.subgraphs) {
    for (const litert::Operator& op : graph.operators) ++report.operators[info(op.builtin).name];
  }
  for (const auto& [key, value] : model.metadata) {
    (key == litert::version_key   ? report.converter_version
     : key == litert::options_key ? report.converter_options
                                  : report.metadata[key]) = value;
  }
  for (const litert::Delegate delegate : {litert::Delegate::xnnpack, litert::Delegate::gpu}) {
    report.fallbacks[litert::delegate_names[static_cast<size_t>(delegate)]] =
        fallbacks(model, delegate);
  }
  return report;
}

}  // namespace

void require(const Result<>& result, std::string_view context) {
  if (!result) throw Error(kind_of(result.status()), "{}: {}", context, result.message());
}

Model load_model(const std::string& path) {
  check_exists(path);
  Result<Model> model = Model::load(path.c_str());
  require(model, "cannot load the model");
  return *std::move(model);
}

Session create_session(const Model& model, pith_session_options options) {
  constexpr int most_threads = 256;
  if (FLAGS_threads < 1 || FLAGS_threads > most_threads) {
    throw Error(ErrorKind::usage, "--threads must be from 1 to {}", most_threads);
  }
  options.threads = FLAGS_threads;
  Result<Session> session = Session::create(model, options);
  require(session, "cannot start a session");
  return *std::move(session);
}

std::string input_type(const Model& model, size_t index) {
  return runtime::describe(model.get()->inputs[index]);
}

std::string output_type(const Model& model, size_t index) {
  return runtime::describe(model.get()->outputs[index]);
}

std::optional<Labels> copy_of(LabelsView labels) {
  static_assert(static_cast<int>(Labels::Kind::integer_keys) == PITH_INTEGER_KEYS);
  if (!labels) return std::nullopt;
  Labels copy = {static_cast<Labels::Kind>(labels.kind())};
  while (copy.texts.size() < labels.count()) {
    copy.texts.emplace_back(labels.text(std::ssize(copy.texts)));
  }
  return copy;
}

std::vector<PortReport> describe(const std::vector<ImportReport::Port>& ports,
                                 const std::map<std::string, Labels>& labels) {
  std::vector<PortReport> reports;
  reports.reserve(ports.size());
  for (const auto& [name, type] : ports) reports.push_back({name, type});
  return labeled(std::move(reports), labels);
}

PithModelReport describe(const Model& model, const std::string& path) {
  const runtime::LoadedModel& contents = *model.get();
  PithModelReport report = {.path = path,
                            .bytes = contents.file_bytes,
                            .inputs = describe(contents.inputs, model, &Model::input_labels),
                            .outputs = describe(contents.outputs, model, &Model::output_labels),
                            .working_memory = forecast_memory(contents),
                            .converter_version = contents.converter_version,
                            .converter_options = contents.converter_options,
                            .demands = describe_demands(contents),
                            .states = describe_states(contents)};
  for (const runtime::LoadedModel::Node& node : contents.nodes)
    ++report.operators[name_of(node.op)];
  for (const auto& [key, value] : contents.metadata) report.metadata[key] = value;
  return report;
}

PithModelReport describe_file(const std::string& path) {
  check_exists(path);
  return is_litert(path) ? describe(litert::read(path), path) : describe(load_model(path), path);
}

}  // namespace pith::cli
