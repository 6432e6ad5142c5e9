// The bytes that states are saved as. A word is a little-endian int64, and nothing is padded.
//
//   | tag | the model's checksum | each state | the checksum of all before it |
//
// A state is a word with its element type, or 0 while it is initial. If it is not, there follow its
// `written_at` and `written_from`, a word for each axis's size, and the elements, as the ports have
// them. The first version has neither the checksums nor those two words.
//
// A narrow cache has the type and the elements that the session keeps. One with a sliding window
// has a third word before its sizes, for the entries that it has dropped, and they do not count
// those.
#include <algorithm>
#include <cstring>

#include "runtime_stub/model/checksum.h"
#include "runtime_stub/model/input_sizes.h"
#include "runtime_stub/session/states.h"

namespace pith::runtime {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::string_view first_tag = "PITHSTA1";
constexpr std::string_view tag = "PITHSTA2";
constexpr size_t word_bytes = sizeof(int64_t);

void put(std::byte*& destination, const void* source, size_t bytes) {
  destination = std::copy_n(static_cast<const std::byte*>(source), bytes, destination);
}

void put_word(std::byte*& destination, uint64_t word) { put(destination, &word, sizeof word); }

bool take(Bytes& rest, void* destination, size_t bytes) {
  if (rest.size() < bytes) return false;
  std::memcpy(destination, rest.data(), bytes);
  rest = rest.subspan(bytes);
  return true;
}

bool starts_with(Bytes bytes, std::string_view text) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(text);
}

Status refusal(const char* cause) {
  return Status::error(StatusCode::invalid_input, "cannot restore the saved state: %s", cause);
}

Status misfit() { return refusal("it is cut short, damaged or another model's"); }

/// Checks what surrounds the states, and leaves only them.
Status unwrap(const LoadedModel& model, Bytes& saved) {
  if (!starts_with(saved, tag)) return refusal("these bytes are none that a session saved");
  if (saved.size() < tag.size() + 2 * word_bytes ||
      checksum(saved.first(saved.size() - word_bytes)) != checksum_at_end(saved)) {
    return refusal("it is cut short or damaged");
  }
  saved = saved.first(saved.size() - word_bytes).subspan(tag.size());
  uint64_t owner = 0;
  take(saved, &owner, sizeof owner);
  return owner == model.checksum ? Status() : refusal("it is another model's");
}

}  // namespace

size_t States::saved_bytes() const {
  size_t bytes = tag.size() + (kept_.size() + 2) * word_bytes;
  for (size_t index = 0; index < kept_.size(); ++index) {
    const Kept& kept = kept_[index];
    const size_t words = (model_.states[index].window > 0 ? 3 : 2) + kept.slot.rank();
    if (!kept.is_initial) bytes += words * word_bytes + kept.slot.bytes();
  }
  return bytes;
}

void States::save(std::byte* const start) const {
  std::byte* end = start;
  put(end, tag.data(), tag.size());
  put_word(end, model_.checksum);
  for (size_t index = 0; index < kept_.size(); ++index) {
    const LoadedModel::State& state = model_.states[index];
    const auto& [slot, is_initial, written_at, written_from] = kept_[index];
    put_word(end, is_initial ? 0 : static_cast<uint64_t>(slot.element));
    if (is_initial) continue;
    put_word(end, written_at);
    put_word(end, written_from);
    if (state.window > 0) put_word(end, slot.dropped);
    for (const int64_t size : state.shown(slot.shape)) put_word(end, size);
    rearrange(state, slot, Direction::show, end);
    end += slot.bytes();
  }
  put_word(end, checksum({start, end}));
}

Status States::read_saved(const LoadedModel::State& state, bool is_first_version, Bytes& rest,
                          Kept& kept) {
  const LoadedModel::Port& port = model_.inputs[state.input];
  int64_t element = 0;
  if (!take(rest, &element, sizeof element)) return misfit();
  if (element == 0) return {};
  Tensor tensor = {.element = state.element(port), .shape = Shape(port.sizes.size(), 0)};
  uint64_t dropped = 0;
  if (element != static_cast<int64_t>(tensor.element) ||
      (!is_first_version &&
       !(take(rest, &kept.written_at, word_bytes) && take(rest, &kept.written_from, word_bytes))) ||
      (state.window > 0 && !take(rest, &dropped, word_bytes)) || dropped > UINT32_MAX ||
      !take(rest, tensor.shape.data(), tensor.rank() * word_bytes) ||
      !is_within_limits(port.type.element, tensor.shape)) {
    return misfit();
  }
  const Tensor stored = {.element = tensor.element,
                         .dropped = static_cast<uint32_t>(dropped),
                         .shape = state.stored(tensor.shape)};
  if (!fits(port, port.type.element, shown_shape(state, stored)) ||
      std::cmp_greater(stored.count(), rest.size() / stored.element_size())) {
    return misfit();
  }
  tensor.data = const_cast<std::byte*>(rest.data());
  rest = rest.subspan(stored.bytes());
  kept.is_initial = false;
  PITH_TRY(store(state, tensor, kept.slot));
  kept.slot.dropped = stored.dropped;
  return {};
}

Status States::restore(Bytes saved) {
  const bool is_first_version = starts_with(saved, first_tag);
  if (is_first_version) {
    saved = saved.subspan(first_tag.size());
  } else {
    PITH_TRY(unwrap(model_, saved));
  }
  std::vector<Kept> restored(kept_.size());
  for (size_t index = 0; index < kept_.size(); ++index) {
    PITH_TRY(read_saved(model_.states[index], is_first_version, saved, restored[index]));
  }
  if (!saved.empty()) return misfit();
  std::ranges::move(restored, kept_.begin());
  return {};
}

}  // namespace pith::runtime
