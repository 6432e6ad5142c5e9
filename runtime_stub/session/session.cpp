#include "runtime_stub/session/session.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/base/records.h"
#include "runtime_stub/model/input_sizes.h"

namespace pith::runtime {
namespace {

constexpr StatusCode invalid = StatusCode::invalid_input;

Status check_input(const LoadedModel::Port& port, const pith_tensor& given, Tensor& tensor) {
  PITH_TRY(view_of(given, tensor).within("input '%s'", port.name));
  if (!fits(port, tensor.element, tensor.shape)) {
    return Status::error(invalid, "input '%s' was given %s%s, but the model expects %s", port.name,
                         name_of(tensor.element), to_string(tensor.shape).c_str(),
                         describe(port).c_str());
  }
  const bool aligned = reinterpret_cast<uintptr_t>(given.data) % tensor.element_size() == 0;
  if (tensor.count() > 0 && (given.data == nullptr || !aligned)) {
    return Status::error(invalid, "input '%s' needs data at an address that is a multiple of %zu",
                         port.name, tensor.element_size());
  }
  return {};
}

Status wrong_kind(const char* direction, const LoadedModel::Port& port) {
  return Status::error(invalid, "%s '%s' is %s sequence, being %s", direction, port.name,
                       is_sequence(port.type.container) ? "a" : "no", describe(port).c_str());
}

}  // namespace

Status view_of(const pith_tensor& given, Tensor& tensor) {
  const std::optional<ElementType> element = element_type_numbered(given.type);
  if (!element) return Status::error(invalid, "%" PRId32 " is no element type", given.type);
  if (given.rank > limits::rank || (given.rank > 0 && given.shape == nullptr)) {
    return Status::error(invalid, "the shape is missing, or has over %zu axes", limits::rank);
  }
  tensor.element = *element;
  tensor.data = const_cast<void*>(given.data);
  tensor.shape.resize(0);
  tensor.shape.append({given.shape, given.rank});
  if (is_within_limits(tensor.element, tensor.shape)) return {};
  return Status::error(invalid, "the shape %s is negative or too large",
                       to_string(tensor.shape).c_str());
}

pith_tensor view_of(const Tensor& tensor) {
  return {static_cast<pith_type>(tensor.element), tensor.rank(), tensor.shape.data(), tensor.data};
}

Session::Session(const LoadedModel& model, const pith_session_options& options)
    : model_(model),
      memory_(options),
      interpreter_(model, memory_, options),
      states_(model, memory_, interpreter_.executor()),
      inputs_(model.inputs.size()),
      arguments_(model.inputs.size()),
      shapes_(model.inputs.size()),
      accepted_shapes_(model.inputs.size()),
      outputs_(model.outputs.size()),
      items_(model.outputs.size()) {
  for (size_t index = 0; index < inputs_.size(); ++index) unset(index);
}

void Session::unset(size_t index) {
  const LoadedModel::Port& port = model_.inputs[index];
  Slot& slot = inputs_[index];
  slot = {{.element = port.type.element, .container = port.type.container, .shape = {0}}};
  if (port.state != LoadedModel::Port::stateless) {
    arguments_[index] = &states_.argument(port.state);
  } else if (port.default_constant != no_value) {
    arguments_[index] = &interpreter_.executor().slot(port.default_constant);
  } else {
    arguments_[index] = is_optional(port.type.container) ? &slot : nullptr;
  }
}

Status Session::begin_setting(size_t index) {
  if (index >= inputs_.size()) {
    return Status::error(invalid, "there is no input %zu among %zu", index, inputs_.size());
  }
  unset(index);
  return {};
}

Status Session::set_input(size_t index, const pith_tensor* tensor) {
  // This comes before the input lets go of its old buffer, which the data may be in as well.
  Buffer source;
  for (const std::vector<Slot>* slots : {&outputs_, &inputs_}) {
    for (const Slot& slot : *slots) {
      if (tensor != nullptr && slot.buffer.contains(tensor->data)) source = slot.buffer;
    }
  }
  PITH_TRY(begin_setting(index));
  const LoadedModel::Port& port = model_.inputs[index];
  if (port.state != LoadedModel::Port::stateless) return set_state(port, tensor);
  if (tensor == nullptr) return {};
  if (is_sequence(port.type.container)) return wrong_kind("input", port);
  if (port.type.container == Container::optional) return pack(index, {tensor, 1});

  PITH_TRY(check_input(port, *tensor, inputs_[index]));
  inputs_[index].buffer = std::move(source);
  arguments_[index] = &inputs_[index];
  return {};
}

Status Session::set_state(const LoadedModel::Port& port, const pith_tensor* tensor) {
  if (tensor == nullptr) {
    states_.reset(port.state);
    return {};
  }
  Tensor checked;
  PITH_TRY(check_input(port, *tensor, checked));
  if (model_.file.contains(checked.data)) PITH_TRY(model_.check_file());
  return states_.set(port.state, checked);
}

Status Session::set_sequence(size_t index, std::span<const pith_tensor> items) {
  PITH_TRY(begin_setting(index));
  const LoadedModel::Port& port = model_.inputs[index];
  return is_sequence(port.type.container) ? pack(index, items) : wrong_kind("input", port);
}

Status Session::pack(size_t index, std::span<const pith_tensor> items) {
  const LoadedModel::Port& port = model_.inputs[index];
  Tensor item;
  int64_t bytes = 0;
  for (const pith_tensor& given : items) {
    PITH_TRY(check_input(port, given, item));
    bytes += static_cast<int64_t>(record_bytes(item));
    if (bytes > limits::tensor_bytes) return Status::out_of_memory();
  }
  // An optional sequence is one record around the sequence's bytes, which start with this.
  const std::array<int64_t, 2> wrapper = {1, bytes};
  const size_t lead = port.type.container == Container::optional_sequence ? sizeof wrapper : 0;

  Slot& slot = inputs_[index];
  PITH_TRY(memory_.acquire(lead + bytes, slot.buffer));
  slot.data = slot.buffer.data();
  slot.shape = {static_cast<int64_t>(slot.buffer.size())};
  std::memcpy(slot.data, wrapper.data(), lead);
  std::byte* end = slot.buffer.data() + lead;
  for (const pith_tensor& given : items) {
    PITH_TRY(view_of(given, item));
    end = write_record(item, end);
  }
  arguments_[index] = &slot;
  return {};
}

Status Session::prepare_inputs(std::span<const Shape>& shapes) {
  PITH_TRY(model_.check_file());
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const LoadedModel::Port& port = model_.inputs[index];
    if (arguments_[index] == nullptr) {
      return Status::error(invalid, "input '%s' is not set; the model expects %s", port.name,
                           describe(port).c_str());
    }
    shapes_[index] = arguments_[index]->shape;
  }
  PITH_TRY(states_.prepare(shapes_));
  shapes = shapes_;
  if (has_accepted_ && accepted_shapes_ == shapes_) return {};
  PITH_TRY(check_input_sizes(model_, shapes_));
  std::ranges::copy(shapes_, accepted_shapes_.begin());
  has_accepted_ = true;
  interpreter_.stop_economizing();
  return {};
}

Status Session::run() {
  drop_outputs();
  while (true) {
    memory_.begin_run();
    Status status = interpreter_.executor().on_fast_cores([&] { return run_and_carry(); });
    has_run_ = status.ok();
    if (!has_run_) drop_outputs();
    const bool is_over_cap = status.code() == StatusCode::out_of_memory && memory_.is_capped();
    if (!is_over_cap || !interpreter_.economize()) return status;
  }
}

Status Session::run_and_carry() {
  std::span<const Shape> shapes;
  PITH_TRY(prepare_inputs(shapes));
  PITH_TRY(interpreter_.run(arguments_, outputs_));
  for (size_t index = 0; index < outputs_.size(); ++index) {
    PITH_TRY(detach_from_inputs(outputs_[index]));
    // Few apps read a state, and showing one may take a copy.
    items_[index].is_listed = false;
    if (model_.outputs[index].state == LoadedModel::Port::stateless) PITH_TRY(list_items(index));
  }
  return states_.carry(outputs_);
}

// The app may change or free an input's data before it reads the outputs.
Status Session::detach_from_inputs(Slot& output) {
  const auto is_source = [&](const Slot& input) { return input.data == output.data; };
  if (output.buffer || std::ranges::none_of(inputs_, is_source)) return {};
  return output.own_copy(memory_);
}

Status Session::list_items(size_t index) {
  Slot& output = outputs_[index];
  const uint32_t state = model_.outputs[index].state;
  if (state != LoadedModel::Port::stateless) PITH_TRY(states_.show(state, output));
  items_[index].is_listed = true;
  if (output.container == Container::tensor) {
    items_[index].bare = view_of(output);
  } else {
    unpack(index);
  }
  return {};
}

void Session::unpack(size_t index) {
  const Slot& output = outputs_[index];
  std::vector<pith_tensor>& views = items_[index].views;
  std::vector<int64_t>& sizes = items_[index].sizes;
  views.clear();
  sizes.clear();
  const std::optional<Tensor> records = output.container == Container::optional_sequence
                                            ? RecordReader(output).next()
                                            : Tensor(output);
  if (!records) return;
  RecordReader reader(*records);
  while (const std::optional<Tensor> item = reader.next()) {
    views.push_back(view_of(*item));
    for (const int64_t size : item->shape) sizes.push_back(size);
  }
  const int64_t* shape = sizes.data();
  for (pith_tensor& view : views) view.shape = std::exchange(shape, shape + view.rank);
}

bool Session::is_filled(size_t index) const {
  const Container container = outputs_[index].container;
  if (container == Container::optional_sequence) return outputs_[index].bytes() > 0;
  return container != Container::optional || !items_[index].views.empty();
}

Status Session::get_output(size_t index, bool sequence, std::span<const pith_tensor>& items) {
  if (index >= outputs_.size()) {
    return Status::error(invalid, "there is no output %zu among %zu", index, outputs_.size());
  }
  const LoadedModel::Port& port = model_.outputs[index];
  if (sequence != is_sequence(port.type.container)) return wrong_kind("output", port);
  if (!has_output(index)) {
    return Status::error(invalid, "output '%s' %s", port.name,
                         has_run_ ? "is an empty optional" : "needs a successful run first");
  }
  if (model_.file.contains(outputs_[index].data)) PITH_TRY(model_.check_file());
  if (!items_[index].is_listed) PITH_TRY(list_items(index));
  const Items& listed = items_[index];
  items = port.type.container == Container::tensor ? std::span(&listed.bare, 1) : listed.views;
  return {};
}

void Session::drop_outputs() {
  has_run_ = false;
  for (Slot& output : outputs_) output.buffer.reset();
}

void Session::trim() {
  drop_outputs();
  interpreter_.trim();
  memory_.trim();
}

}  // namespace pith::runtime
