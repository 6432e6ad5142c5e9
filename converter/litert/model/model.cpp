#include "converter/litert/model/model.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <ranges>

namespace pith::litert {
namespace {

using enum ElementType;

constexpr uint32_t bit(ElementType element) { return 1U << static_cast<int>(element); }

constexpr uint32_t booleans = bit(boolean);
constexpr uint32_t reals = bit(f32);
constexpr uint32_t words = reals | bit(i32);
constexpr uint32_t numbers = words | bit(i64);
constexpr uint32_t plain = numbers | booleans;
constexpr uint32_t movable = plain | bit(i8) | bit(u8);
constexpr uint32_t short_integers = bit(i8) | bit(u8) | bit(i16) | bit(u16) | bit(i32) | bit(u32);
constexpr uint32_t all = ~0U;

OptionInfo byte(std::string_view name) { return {name, OptionInfo::Kind::byte}; }
OptionInfo word(std::string_view name) { return {name, OptionInfo::Kind::word}; }
OptionInfo wide(std::string_view name) { return {name, OptionInfo::Kind::wide}; }
OptionInfo real(std::string_view name) { return {name, OptionInfo::Kind::real}; }
OptionInfo text(std::string_view name) { return {name, OptionInfo::Kind::text}; }
OptionInfo list(std::string_view name) { return {name, OptionInfo::Kind::list}; }

template <class... Options>
BuiltinInfo row(std::string name, int32_t code, uint32_t types, size_t rank, uint8_t tag = 0,
                Options... options) {
  if (name.ends_with('_')) name.pop_back();
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return {std::move(name), code, types, rank, tag, {options...}};
}

const std::vector<BuiltinInfo>& builtins() {
  static const std::vector<BuiltinInfo> table = {
#define BUILTIN(name, ...) row(#name, __VA_ARGS__),
#include "converter/litert/model/builtins.def"
#undef BUILTIN
  };
  return table;
}

/// The types are indexed by the file's number. The gaps are types that Pith does not write.
constexpr std::array elements = {f32,  f16, i32,  u8,   i64, none,     boolean, i16,
                                 none, i8,  f64,  none, u64, none,     none,    u32,
                                 u16,  i4,  bf16, i2,   u4,  f8e4m3fn, f8e5m2};

}  // namespace

const BuiltinInfo& info(Builtin builtin) { return builtins()[static_cast<size_t>(builtin)]; }

std::optional<Builtin> builtin_coded(int32_t code) {
  const auto found = std::ranges::find(builtins(), code, &BuiltinInfo::code);
  if (found == builtins().end()) return std::nullopt;
  return static_cast<Builtin>(found - builtins().begin());
}

std::optional<int8_t> type_code(ElementType element) {
  const auto* found = std::ranges::find(elements, element);
  if (found == elements.end() || element == none) return std::nullopt;
  return found - elements.begin();
}

std::optional<ElementType> element_coded(int8_t code) {
  if (code < 0 || code >= std::ssize(elements) || elements[code] == none) return std::nullopt;
  return elements[code];
}

std::optional<Clamp> clamp_of(Builtin builtin) {
  switch (builtin) {
    case Builtin::relu: return Clamp{FusedActivation::relu, 0, INFINITY};
    case Builtin::relu6: return Clamp{FusedActivation::relu6, 0, 6};
    case Builtin::relu_n1_to_1: return Clamp{FusedActivation::relu_n1_to_1, -1, 1};
    default: return std::nullopt;
  }
}

TensorId Subgraph::add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Subgraph::add(const Constant& constant, std::string name) {
  const std::vector<int32_t> shape(constant.shape().begin(), constant.shape().end());
  return add({std::move(name), constant.element(), shape, shape, true, constant});
}

const Tensor& Subgraph::data(const Operator& op) const {
  return input(op,
               op.builtin == Builtin::select_v2 || op.builtin == Builtin::transpose_conv ? 2 : 0);
}

void Subgraph::prune() {
  std::vector<bool> named(tensors.size());
  const auto name = [&](const std::vector<TensorId>& list) {
    for (const TensorId id : list) named[id] = true;
  };
  name(inputs);
  name(outputs);
  std::vector<Operator> kept;
  for (Operator& op : std::views::reverse(operators)) {
    const bool stays = op.has_effect || op.outputs.empty();
    if (!stays && std::ranges::none_of(op.outputs, [&](TensorId id) { return named[id]; })) {
      continue;
    }
    name(op.inputs);
    name(op.outputs);
    kept.push_back(std::move(op));
  }
  std::ranges::reverse(kept);
  operators = std::move(kept);

  std::vector<Tensor> old = std::exchange(tensors, {});
  std::vector<TensorId> renamed(old.size());
  for (size_t id = 0; id < old.size(); ++id) {
    if (named[id]) renamed[id] = add(std::move(old[id]));
  }
  const auto rename = [&](std::vector<TensorId>& list) {
    for (TensorId& id : list) id = renamed[id];
  };
  rename(inputs);
  rename(outputs);
  for (Operator& op : operators) {
    rename(op.inputs);
    rename(op.outputs);
  }
}

}  // namespace pith::litert
