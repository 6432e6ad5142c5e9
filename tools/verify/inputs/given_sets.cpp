#include "tools/verify/inputs/given_sets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/tensors/input_matching.h"
#include "tools/tensors/input_sources.h"
#include "tools/verify/judging/difference.h"

namespace pith::verify {
namespace {

namespace fs = std::filesystem;

std::vector<InputPort> ports_of(const SourceModel& model) {
  const Module& module = *model.module;
  std::vector<InputPort> ports;
  for (const PortDescription& port : model.report.inputs) {
    ports.push_back({.name = port.name, .type = port.type, .is_required = false});
  }
  for (const Value* input : module.body().arguments()) {
    const Module::Input& declared = module.inputs[input->index()];
    auto port = std::ranges::find(ports, declared.name, &InputPort::name);
    if (port == ports.end()) port = ports.insert(port, {.name = declared.name});
    *port = {declared.name, to_string(input->type), input->type.container,
             declared.default_value.has_value(), false};
  }
  for (InputPort& port : ports) {
    if (const Labels* labels = model.report.labels.of_input(port.name)) port.labels = *labels;
  }
  return ports;
}

/// Returns the output that a file or an array holds: the one that it names, or the K of output_K.
std::optional<size_t> output_for(const std::string& name, std::optional<size_t> number,
                                 const std::string& origin, const SourceModel& model) {
  const std::vector<std::string>& names = model.module->output_names;
  const size_t named = std::ranges::find(names, name) - names.begin();
  const size_t position = name.empty() ? *number : named;
  if (position < names.size()) return position;
  // These flags take outputs away.
  if (!model.options.to.empty() || !model.options.appended.empty()) return std::nullopt;
  throw Error(ErrorKind::invalid, "{} is for no output; the model has {}", origin, names);
}

/// Takes out of `sources` the arrays that hold outputs, and reads them.
NamedValues recorded_arrays(std::vector<InputSource>& sources, const SourceModel& model) {
  const std::vector<std::string>& names = model.module->output_names;
  NamedValues recorded;
  std::erase_if(sources, [&](const InputSource& source) {
    const bool is_named = std::ranges::count(names, source.name) > 0;
    const std::optional<size_t> number = number_after("output_", source.name);
    const bool is_input =
        std::ranges::count(model.report.inputs, source.name, &PortDescription::name) > 0;
    if (!source.named_by_file || is_input || (!is_named && !number)) return false;
    if (const auto position =
            output_for(is_named ? source.name : "", number, source.origin, model)) {
      const std::string& name = names[*position];
      recorded.emplace(name, source.read(Container::tensor, model.report.labels.of_output(name)));
    }
    return true;
  });
  return recorded;
}

NamedValues recorded_protos(const fs::path& folder, const SourceModel& model) {
  const Module& module = *model.module;
  NamedValues recorded;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::optional<size_t> number = number_after("output_", file.stem().string());
    if (!number || file.extension() != ".pb") continue;
    const auto position =
        output_for(read_tensor_name(file), number, fmt::format("'{}'", file.string()), model);
    if (!position) continue;
    const std::string& name = module.output_names[*position];
    const Container container = module.body().results()[*position]->type.container;
    recorded.emplace(name, read_port_value(file, container, model.report.labels.of_output(name)));
  }
  return recorded;
}

}  // namespace

DataSet read_data_set(const fs::path& path, const SourceModel& model) {
  std::vector<InputPort> ports = ports_of(model);
  DataSet set = {path.string()};
  std::vector<InputSource> sources = find_input_sources(path);
  set.recorded = recorded_arrays(sources, model);
  for (auto& [index, given] : read_inputs(ports, sources, path)) {
    set.inputs.emplace(ports[index].name, std::move(given.value));
  }
  if (fs::is_directory(path)) set.recorded.merge(recorded_protos(path, model));
  const std::vector<std::string> missing = missing_inputs(set.inputs, *model.module);
  if (!missing.empty() && (set.inputs.empty() || !set.recorded.empty())) {
    for (InputPort& port : ports) port.is_required = !port.has_default;
    throw input_error(ErrorKind::invalid,
                      fmt::format("'{}' has no NAME.npy or input_K.pb for '{}'.", set.origin,
                                  fmt::join(missing, "', '")),
                      ports);
  }
  return set;
}

std::vector<fs::path> find_data_sets(const fs::path& path) {
  std::set<fs::path> folders;
  std::error_code no_folder;
  for (const fs::path& inner : fs::directory_iterator(path, no_folder)) {
    if (inner.filename().string().starts_with("test_data_set_")) folders.insert(inner);
  }
  if (folders.empty()) return {path};
  return {folders.begin(), folders.end()};
}

std::vector<DataSet> read_data_sets(const fs::path& path, const SourceModel& model) {
  std::vector<DataSet> sets;
  for (const fs::path& folder : find_data_sets(path)) sets.push_back(read_data_set(folder, model));
  return sets;
}

DataSets::DataSets(std::span<const fs::path> paths, const SourceModel& model) : model_(model) {
  for (const fs::path& path : paths)
    std::ranges::move(find_data_sets(path), back_inserter(places_));
}

DataSet DataSets::read(size_t index) const { return read_data_set(places_[index], model_); }

std::string misfit(const NamedValues& inputs, const Module& module, const NamedValues& constants) {
  for (const Value* input : module.body().arguments()) {
    const auto given = inputs.find(module.inputs[input->index()].name);
    if (given == inputs.end() || !input->type.is_tensor()) continue;
    const Constant& tensor = given->second.tensors.front();
    if (!compatible(input->type, Type::tensor(tensor.element(), tensor.shape()))) {
      return fmt::format("'{}' is {}, and the file takes {}", given->first, describe(given->second),
                         to_string(input->type));
    }
    for (const auto& [axis, range] : module.inputs[input->index()].ranges) {
      const int64_t size = tensor.shape()[axis];
      if (size >= range.least && size <= range.most) continue;
      return fmt::format("'{}' is {}, and the file takes {}..{} at axis {}", given->first,
                         describe(given->second), range.least, range.most, axis);
    }
  }
  for (const auto& [name, constant] : constants) {
    const auto given = inputs.find(name);
    if (given != inputs.end() && given->second.tensors != constant.tensors) {
      return fmt::format("'{}' is not what --set made it", name);
    }
  }
  return "";
}

std::vector<std::string> missing_inputs(const NamedValues& inputs, const Module& module) {
  std::vector<std::string> missing;
  for (const Value* input : module.body().arguments()) {
    const auto& port = module.inputs[input->index()];
    const bool is_needed = !is_optional(input->type.container) && !port.default_value;
    if (is_needed && !inputs.contains(port.name)) missing.push_back(port.name);
  }
  return missing;
}

}  // namespace pith::verify
