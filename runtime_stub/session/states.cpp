#include "runtime_stub/session/states.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/model/input_sizes.h"
#include "runtime_stub/model/validate.h"

namespace pith::runtime {
namespace {

constexpr StatusCode invalid = StatusCode::invalid_input;

// Saved state is these 8 bytes, then for each state a word with its element type, or 0 while it is
// initial. If it is not, a word for each axis's size and the elements follow, as the ports have
// them. A word is a little-endian int64, and nothing is padded.
constexpr std::string_view saved_tag = "PITHSTA1";

enum class Direction : uint8_t { store, show };

/// Copies the elements of a tensor of this shown shape from one layout into the other.
void rearrange(const Model::State& state, const Shape& shown, size_t element_size,
               Direction direction, const void* source, void* destination) {
  if (element_count(shown) == 0) return;
  const size_t axis = state.grows() ? state.growing_axis : 0;
  const int64_t outer = element_count(shown.range(0, axis));
  const int64_t length = axis > 0 ? shown[axis] : 1;
  const size_t piece = element_count(shown) / outer / length * element_size;
  const auto [rows, columns] =
      direction == Direction::store ? std::pair(outer, length) : std::pair(length, outer);
  const auto* from = static_cast<const std::byte*>(source);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column, from += piece) {
      std::memcpy(static_cast<std::byte*>(destination) + (column * rows + row) * piece, from,
                  piece);
    }
  }
}

/// Gives a slot new memory for a tensor of its type and shape.
Status allocate(Memory& memory, Slot& slot) {
  PITH_TRY(memory.acquire(slot.bytes(), slot.block));
  slot.data = slot.block.data();
  return {};
}

void put(std::byte*& destination, const void* source, size_t bytes) {
  destination = std::copy_n(static_cast<const std::byte*>(source), bytes, destination);
}

bool take(std::span<const std::byte>& rest, void* destination, size_t bytes) {
  if (rest.size() < bytes) return false;
  std::memcpy(destination, rest.data(), bytes);
  rest = rest.subspan(bytes);
  return true;
}

Status foreign_state() {
  return Status::error(invalid, "these bytes are not the whole of a state saved from this model");
}

}  // namespace

void parts::states(Parts& parts) {
  parts.set_state = &States::set;
  parts.prepare_states = &States::prepare;
  parts.carry_states = &States::carry;
  parts.show_state = &States::show;
}

States::States(const Model& model, Memory& memory)
    : model_(model), memory_(memory), kept_(model.states.size()) {}

Status States::store(const Model::State& state, const Tensor& tensor, Slot& slot) {
  Slot copy = {{.element = tensor.element, .shape = state.stored(tensor.shape)}};
  PITH_TRY(allocate(memory_, copy));
  rearrange(state, tensor.shape, tensor.element_size(), Direction::store, tensor.data, copy.data);
  slot = std::move(copy);
  return {};
}

Status States::set(size_t state, const Tensor& tensor) {
  PITH_TRY(store(model_.states[state], tensor, kept_[state].slot));
  kept_[state].is_initial = false;
  return {};
}

Status States::make_initial(const Model::State& state, std::span<const Shape> shapes, Slot& slot) {
  const Model::Port& port = model_.inputs[state.input];
  if (port.default_constant != no_value) {
    return store(state, model_.constants[port.default_constant].tensor, slot);
  }
  Sizes sizes;
  if (!run_on_inputs(state.initial_shape, shapes, sizes) || sizes.size() != port.sizes.size()) {
    return damaged("a state's first shape is malformed");
  }
  Shape shape;
  for (const Size size : sizes) shape.push_back(size.constant().value_or(-1));
  if (!is_within_limits(port.type.element, shape)) return Status::out_of_memory();
  slot = {{.element = port.type.element, .shape = state.stored(shape)}};
  PITH_TRY(allocate(memory_, slot));
  std::memset(slot.data, 0, slot.bytes());
  return {};
}

Status States::prepare(std::span<Shape> shapes) {
  for (size_t index = 0; index < kept_.size(); ++index) {
    const Model::State& state = model_.states[index];
    auto& [slot, is_initial] = kept_[index];
    if (is_initial) PITH_TRY(make_initial(state, shapes, slot));
    // What was cut off, or appended by a run that failed, is free to be written again.
    if (state.grows() && slot.block.is_unique() && slot.block.data() == slot.data) {
      slot.block.claim(slot.bytes());
    }
    shapes[state.input] = state.shown(slot.shape);
  }
  return {};
}

Status States::carry(std::span<const Slot> outputs) {
  const auto is_ignored = [&](const Model::State& state) {
    return state.ignores_empty && outputs[state.output].count() == 0;
  };
  for (const Model::State& state : model_.states) {
    const Model::Port& port = model_.inputs[state.input];
    const Tensor& output = outputs[state.output];
    const bool has_rank = output.rank() == port.sizes.size();
    if (is_ignored(state)) continue;
    if (has_rank && fits(port, output.element, state.shown(output.shape))) continue;
    return Status::error(invalid, "output '%s' has the shape %s, and cannot become '%s', a %s",
                         model_.outputs[state.output].name,
                         to_string(has_rank ? state.shown(output.shape) : output.shape).c_str(),
                         port.name, describe(port).c_str());
  }
  for (size_t index = 0; index < kept_.size(); ++index) {
    const Model::State& state = model_.states[index];
    if (!is_ignored(state)) kept_[index] = {outputs[state.output], false};
  }
  return {};
}

Status States::show(size_t index, Slot& output) {
  const Model::State& state = model_.states[index];
  if (state.growing_axis <= 0) return {};
  if (std::ssize(output.shape) <= state.growing_axis) return damaged("a state has too few axes");
  Slot shown = {{.element = output.element, .shape = state.shown(output.shape)}};
  PITH_TRY(allocate(memory_, shown));
  rearrange(state, shown.shape, shown.element_size(), Direction::show, output.data, shown.data);
  output = std::move(shown);
  return {};
}

std::optional<int64_t> States::length() const {
  std::optional<int64_t> longest;
  for (size_t index = 0; index < kept_.size(); ++index) {
    if (!model_.states[index].grows()) continue;
    const auto& [slot, is_initial] = kept_[index];
    longest = std::max(longest.value_or(0), is_initial ? 0 : slot.shape[0]);
  }
  return longest;
}

Status States::truncate(int64_t length) {
  const std::optional<int64_t> now = this->length();
  if (!now) return Status::error(invalid, "the model has no state that grows");
  if (length < 0 || length > *now) {
    return Status::error(invalid, "a state of length %" PRId64 " cannot be cut back to %" PRId64,
                         *now, length);
  }
  for (size_t index = 0; index < kept_.size(); ++index) {
    auto& [slot, is_initial] = kept_[index];
    if (!model_.states[index].grows() || is_initial) continue;
    slot.shape[0] = std::min(slot.shape[0], length);
  }
  return {};
}

size_t States::saved_bytes() const {
  size_t bytes = saved_tag.size() + kept_.size() * sizeof(int64_t);
  for (const auto& [slot, is_initial] : kept_) {
    if (!is_initial) bytes += slot.rank() * sizeof(int64_t) + slot.bytes();
  }
  return bytes;
}

void States::save(std::byte* destination) const {
  put(destination, saved_tag.data(), saved_tag.size());
  for (size_t index = 0; index < kept_.size(); ++index) {
    const Model::State& state = model_.states[index];
    const auto& [slot, is_initial] = kept_[index];
    const int64_t element = is_initial ? 0 : static_cast<int64_t>(slot.element);
    put(destination, &element, sizeof element);
    if (is_initial) continue;
    const Shape shape = state.shown(slot.shape);
    put(destination, shape.data(), shape.size() * sizeof(int64_t));
    rearrange(state, shape, slot.element_size(), Direction::show, slot.data, destination);
    destination += slot.bytes();
  }
}

Status States::read_saved(const Model::State& state, std::span<const std::byte>& rest, Kept& kept) {
  const Model::Port& port = model_.inputs[state.input];
  int64_t element = 0;
  if (!take(rest, &element, sizeof element)) return foreign_state();
  if (element == 0) return {};
  Tensor tensor = {.element = port.type.element, .shape = Shape(port.sizes.size(), 0)};
  if (element != static_cast<int64_t>(tensor.element) ||
      !take(rest, tensor.shape.data(), tensor.rank() * sizeof(int64_t)) ||
      !is_within_limits(tensor.element, tensor.shape) ||
      !fits(port, tensor.element, tensor.shape) ||
      std::cmp_greater(tensor.count(), rest.size() / tensor.element_size())) {
    return foreign_state();
  }
  tensor.data = const_cast<std::byte*>(rest.data());
  rest = rest.subspan(tensor.bytes());
  kept.is_initial = false;
  return store(state, tensor, kept.slot);
}

Status States::restore(std::span<const std::byte> saved) {
  std::array<char, saved_tag.size()> tag = {};
  if (!take(saved, tag.data(), tag.size()) || !std::ranges::equal(tag, saved_tag)) {
    return foreign_state();
  }
  std::vector<Kept> restored(kept_.size());
  for (size_t index = 0; index < kept_.size(); ++index) {
    PITH_TRY(read_saved(model_.states[index], saved, restored[index]));
  }
  if (!saved.empty()) return foreign_state();
  std::ranges::move(restored, kept_.begin());
  return {};
}

}  // namespace pith::runtime
