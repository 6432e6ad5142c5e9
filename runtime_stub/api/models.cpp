// The C API's models.
#include <memory>

#include "runtime_stub/api/handles.h"
#include "runtime_stub/base/function_ref.h"

using namespace pith;
using namespace pith::runtime;

namespace {

/// Keeps any default in `room`.
pith_port publish(const LoadedModel& model, const LoadedModel::Port& port, pith_tensor& room) {
  const pith_tensor* default_value = nullptr;
  if (port.default_constant != no_value && port.type.container == Container::tensor) {
    room = view_of(model.constants[port.default_constant].tensor);
    default_value = &room;
  }
  return {port.name,
          static_cast<pith_type>(port.type.element),
          static_cast<pith_container>(port.type.container),
          port.has_rank ? static_cast<int32_t>(port.sizes.size()) : PITH_UNKNOWN,
          port.sizes.data(),
          port.size_names.data(),
          default_value,
          port.least_sizes.data(),
          port.most_sizes.data(),
          port.state != LoadedModel::Port::stateless};
}

Status load(const pith_load_options* given, pith_model*& result,
            FunctionRef<Status(LoadedModel&, bool verify_checksum)> read) {
  result = nullptr;
  pith_load_options options;
  PITH_TRY(read_options(given, options));
  auto model = std::make_unique<pith_model>();
  PITH_TRY(read(*model, options.verify_checksum));
  const size_t inputs = model->inputs.size();
  model->ports = std::vector<pith_model::PublishedPort>(inputs + model->outputs.size());
  for (size_t i = 0; i < model->ports.size(); ++i) {
    auto& [port, default_value] = model->ports[i];
    port =
        publish(*model, i < inputs ? model->inputs[i] : model->outputs[i - inputs], default_value);
  }
  result = model.release();
  return {};
}

Status find(std::span<const LoadedModel::Port> ports, const char* direction, const char* name,
            size_t& index) {
  for (index = 0; index < ports.size(); ++index) {
    if (std::strcmp(ports[index].name, name) == 0) return {};
  }
  std::string names;
  for (const LoadedModel::Port& port : ports)
    names.append(names.empty() ? "" : ", ").append(port.name);
  return Status::error(StatusCode::invalid_input, "the model has no %s '%s'; it has %s", direction,
                       name, ports.empty() ? "none" : names.c_str());
}

std::string_view find_metadata(const LoadedModel& model, const char* key) {
  for (const LoadedModel::Property& property : model.metadata) {
    if (std::strcmp(property.key, key) == 0) return property.value;
  }
  return {};
}

}  // namespace

pith_status pith_model_load(const char* path, const pith_load_options* options,
                            pith_model** model) {
  if (path == nullptr || model == nullptr) return report_null(__func__);
  return report(load(options, *model, [&](LoadedModel& empty, bool verify) {
    return load_model(path, empty, verify);
  }));
}

pith_status pith_model_load_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                       const pith_load_options* options, pith_model** model) {
  if (model == nullptr) return report_null(__func__);
  return report(load(options, *model, [&](LoadedModel& empty, bool verify) {
    PITH_TRY(empty.file.map(descriptor, offset, length));
    return load_model(empty.file.bytes(), empty, verify);
  }));
}

pith_status pith_model_load_memory(const void* bytes, size_t length,
                                   const pith_load_options* options, pith_model** model) {
  if ((bytes == nullptr && length > 0) || model == nullptr) return report_null(__func__);
  return report(load(options, *model, [&](LoadedModel& empty, bool verify) {
    return load_model({static_cast<const std::byte*>(bytes), length}, empty, verify);
  }));
}

void pith_model_free(pith_model* model) {
  if (model != nullptr) model->release();
}

size_t pith_model_input_count(const pith_model* model) { return model->inputs.size(); }

size_t pith_model_output_count(const pith_model* model) { return model->outputs.size(); }

const pith_port* pith_model_input(const pith_model* model, size_t index) {
  return index < model->inputs.size() ? &model->ports[index].port : nullptr;
}

const pith_port* pith_model_output(const pith_model* model, size_t index) {
  return index < model->outputs.size() ? &model->ports[model->inputs.size() + index].port : nullptr;
}

pith_status pith_model_find_input(const pith_model* model, const char* name, size_t* index) {
  if (model == nullptr || name == nullptr || index == nullptr) return report_null(__func__);
  return report(find(model->inputs, "input", name, *index));
}

pith_status pith_model_find_output(const pith_model* model, const char* name, size_t* index) {
  if (model == nullptr || name == nullptr || index == nullptr) return report_null(__func__);
  return report(find(model->outputs, "output", name, *index));
}

const char* pith_model_metadata_key(const pith_model* model, size_t index) {
  return index < model->metadata.size() ? model->metadata[index].key : nullptr;
}

const char* pith_model_metadata(const pith_model* model, const char* key) {
  return find_metadata(*model, key).data();
}

size_t pith_model_metadata_length(const pith_model* model, const char* key) {
  return find_metadata(*model, key).size();
}

const char* pith_model_converter_version(const pith_model* model) {
  return model->converter_version;
}

const char* pith_model_converter_options(const pith_model* model) {
  return model->converter_options;
}
