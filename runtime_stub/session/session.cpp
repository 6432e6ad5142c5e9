#include "runtime_stub/session/session.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/base/records.h"

namespace pith::runtime {
namespace {

constexpr StatusCode invalid = StatusCode::invalid_input;

bool is_sequence(Container container) {
  return container == Container::sequence || container == Container::optional_sequence;
}

bool is_optional(Container container) {
  return container == Container::optional || container == Container::optional_sequence;
}

bool fits(const Model::Port& port, const Tensor& tensor) {
  const auto allows = [](int64_t fixed, int64_t size) {
    return fixed == Model::Port::unknown || fixed == size;
  };
  return tensor.element == port.type.element &&
         (!port.has_rank || std::ranges::equal(port.sizes, tensor.shape, allows));
}

Status check_input(const Model::Port& port, const pith_tensor& given, Tensor& tensor) {
  PITH_TRY(view_of(given, tensor).within("input '%s'", port.name));
  if (!fits(port, tensor)) {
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

Status wrong_kind(const char* direction, const Model::Port& port) {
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

Session::Session(const Model& model, const pith_session_options& options)
    : model_(model),
      memory_(options.memory_cap),
      interpreter_(model, memory_, options),
      inputs_(model.inputs.size()),
      arguments_(model.inputs.size()),
      outputs_(model.outputs.size()),
      items_(model.outputs.size()) {
  for (size_t index = 0; index < inputs_.size(); ++index) unset(index);
}

void Session::unset(size_t index) {
  const Model::Port& port = model_.inputs[index];
  Slot& slot = inputs_[index];
  slot = {{.element = port.type.element, .container = port.type.container, .shape = {0}}};
  if (port.default_constant != no_value) {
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
  // Before the input lets go of its old block, which the data may be in as well.
  Block source;
  for (const std::vector<Slot>* slots : {&outputs_, &inputs_}) {
    for (const Slot& slot : *slots) {
      if (tensor != nullptr && slot.block.contains(tensor->data)) source = slot.block;
    }
  }
  PITH_TRY(begin_setting(index));
  if (tensor == nullptr) return {};
  const Model::Port& port = model_.inputs[index];
  if (is_sequence(port.type.container)) return wrong_kind("input", port);
  if (port.type.container == Container::optional) return pack(index, {tensor, 1});

  PITH_TRY(check_input(port, *tensor, inputs_[index]));
  inputs_[index].block = std::move(source);
  arguments_[index] = &inputs_[index];
  return {};
}

Status Session::set_sequence(size_t index, std::span<const pith_tensor> items) {
  PITH_TRY(begin_setting(index));
  const Model::Port& port = model_.inputs[index];
  return is_sequence(port.type.container) ? pack(index, items) : wrong_kind("input", port);
}

Status Session::pack(size_t index, std::span<const pith_tensor> items) {
  const Model::Port& port = model_.inputs[index];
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
  PITH_TRY(memory_.acquire(lead + bytes, slot.block));
  slot.data = slot.block.data();
  slot.shape = {static_cast<int64_t>(slot.block.size())};
  std::memcpy(slot.data, wrapper.data(), lead);
  std::byte* end = slot.block.data() + lead;
  for (const pith_tensor& given : items) {
    PITH_TRY(view_of(given, item));
    end = write_record(item, end);
  }
  arguments_[index] = &slot;
  return {};
}

Status Session::check_inputs() const {
  for (size_t index = 0; index < arguments_.size(); ++index) {
    if (arguments_[index] != nullptr) continue;
    const Model::Port& port = model_.inputs[index];
    return Status::error(invalid, "input '%s' is not set; the model expects %s", port.name,
                         describe(port).c_str());
  }
  for (const auto& [first, second] : model_.equal_axes) {
    const int64_t first_size = arguments_[first.input]->shape[first.axis];
    const int64_t second_size = arguments_[second.input]->shape[second.axis];
    if (first_size == second_size) continue;
    const Model::Port& port = model_.inputs[first.input];
    return Status::error(invalid,
                         "axis %" PRIu32 " of input '%s' has the size %" PRId64 " and axis %" PRIu32
                         " of input '%s' %" PRId64 ", but the model expects both to be '%s'",
                         first.axis, port.name, first_size, second.axis,
                         model_.inputs[second.input].name, second_size,
                         port.size_names[first.axis]);
  }
  return {};
}

Status Session::run() {
  drop_outputs();
  PITH_TRY(check_inputs());
  Status status = interpreter_.run(arguments_, outputs_);
  for (size_t index = 0; index < outputs_.size() && status.ok(); ++index) {
    status = detach_from_inputs(outputs_[index]);
    list_items(index);
  }
  has_run_ = status.ok();
  if (!has_run_) drop_outputs();
  return status;
}

// The app may change or free an input's data before it reads the outputs.
Status Session::detach_from_inputs(Slot& output) {
  const auto is_source = [&](const Slot& input) { return input.data == output.data; };
  if (output.block || std::ranges::none_of(inputs_, is_source)) return {};
  PITH_TRY(memory_.acquire(output.bytes(), output.block));
  std::copy_n(output.as<const std::byte>(), output.bytes(), output.block.data());
  output.data = output.block.data();
  return {};
}

void Session::list_items(size_t index) {
  const Tensor& output = outputs_[index];
  auto& [views, sizes] = items_[index];
  views.clear();
  sizes.clear();
  if (output.container == Container::tensor) return views.push_back(view_of(output));

  const std::optional<Tensor> records =
      output.container == Container::optional_sequence ? RecordReader(output).next() : output;
  if (!records) return;
  RecordReader reader(*records);
  while (const std::optional<Tensor> item = reader.next()) {
    views.push_back(view_of(*item));
    sizes.insert(sizes.end(), item->shape.begin(), item->shape.end());
  }
  const int64_t* shape = sizes.data();
  for (pith_tensor& view : views) view.shape = std::exchange(shape, shape + view.rank);
}

bool Session::is_filled(size_t index) const {
  const Container container = outputs_[index].container;
  if (container == Container::optional_sequence) return outputs_[index].bytes() > 0;
  return container == Container::sequence || !items_[index].views.empty();
}

Status Session::get_output(size_t index, bool sequence, std::span<const pith_tensor>& items) const {
  if (index >= outputs_.size()) {
    return Status::error(invalid, "there is no output %zu among %zu", index, outputs_.size());
  }
  const Model::Port& port = model_.outputs[index];
  if (sequence != is_sequence(port.type.container)) return wrong_kind("output", port);
  if (!has_output(index)) {
    return Status::error(invalid, "output '%s' %s", port.name,
                         has_run_ ? "is an empty optional" : "needs a successful run first");
  }
  items = items_[index].views;
  return {};
}

void Session::drop_outputs() {
  has_run_ = false;
  for (Slot& output : outputs_) output.block.reset();
}

void Session::trim() {
  drop_outputs();
  interpreter_.trim();
  memory_.trim();
}

}  // namespace pith::runtime
