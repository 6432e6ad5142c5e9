#include "schema/operators.h"

#include <algorithm>
#include <array>

#include "schema/element_type.h"

namespace pith {
namespace {

// The words that the rows of operators.def are written in.
namespace row {

using enum trait::Trait;
constexpr int any = OperatorInfo::any;

constexpr AttributeInfo integer(std::string_view name) { return {name, AttributeKind::integer}; }
constexpr AttributeInfo flag(std::string_view name) { return {name, AttributeKind::flag}; }
constexpr AttributeInfo element(std::string_view name) { return {name, AttributeKind::element}; }
constexpr AttributeInfo real(std::string_view name) { return {name, AttributeKind::real}; }
constexpr AttributeInfo integers(std::string_view name) { return {name, AttributeKind::integers}; }
constexpr AttributeInfo text(std::string_view name) { return {name, AttributeKind::text}; }
template <class Enum>
constexpr AttributeInfo choice(std::string_view name) {
  return {name, AttributeKind::choice, alternatives_of<Enum>};
}

#define PITH_ACTIVATION choice<Activation>("activation"), real("alpha"), real("beta")
#define PITH_WINDOW \
  integers("strides"), integers("dilations"), integers("pads"), choice<Padding>("padding")

constexpr auto list(auto... attributes) {
  return std::array<AttributeInfo, sizeof...(attributes)>{attributes...};
}

constexpr void add_operand(OperatorInfo& info, std::string_view word) {
  const auto marked = [&](char mark) { return std::ranges::count(word, mark) > 0; };
  const size_t position = info.named_operands++;
  info.variadic = marked('.');
  if (marked('?')) info.optional_operands.insert(position, info.variadic);
  if (marked('#')) info.size_operands.insert(position, info.variadic);
  if (marked('*')) info.packed_operands.insert(position, info.variadic);
  if (!marked('?') && !info.variadic) info.required_operands = info.named_operands;
}

constexpr OperatorInfo describe(std::string_view name, std::string_view operands, int results,
                                int traits, std::span<const AttributeInfo> attributes) {
  if (name.ends_with('_')) name.remove_suffix(1);
  OperatorInfo info{name, attributes, static_cast<uint16_t>(traits), static_cast<int8_t>(results)};
  while (!operands.empty()) {
    const auto length = static_cast<size_t>(std::ranges::find(operands, ' ') - operands.begin());
    add_operand(info, operands.substr(0, length));
    operands.remove_prefix(std::min(length + 1, operands.size()));
  }
  return info;
}

#define PITH_CONTROL PITH_OPERATOR
#define PITH_OPERATOR(name, operands, results, traits, ...) \
  constexpr auto attributes_of_##name = list(__VA_ARGS__);
#include "schema/operators.def"
#undef PITH_OPERATOR

constexpr std::array table = {
#define PITH_OPERATOR(name, operands, results, traits, ...) \
  describe(#name, operands, results, traits, attributes_of_##name),
#include "schema/operators.def"
#undef PITH_OPERATOR
};

}  // namespace row

bool accepts(const AttributeInfo& attribute, const AttributeValue& value) {
  const int64_t* number = std::get_if<int64_t>(&value);
  switch (attribute.kind) {
    case AttributeKind::integer: return number != nullptr;
    case AttributeKind::flag: return number != nullptr && (*number == 0 || *number == 1);
    case AttributeKind::choice: return number != nullptr && attribute.alternative(*number);
    case AttributeKind::element:
      return number != nullptr && (*number == 0 || element_type_numbered(*number));
    case AttributeKind::real: return std::holds_alternative<float>(value);
    case AttributeKind::integers: return std::holds_alternative<std::vector<int64_t>>(value);
    case AttributeKind::reals: return std::holds_alternative<std::vector<float>>(value);
    case AttributeKind::text: return std::holds_alternative<std::string>(value);
  }
  return false;
}

bool is_zero(const AttributeValue& value) {
  const auto bytes = bytes_of(value);
  const bool scalar =
      std::holds_alternative<int64_t>(value) || std::holds_alternative<float>(value);
  return scalar ? std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; })
                : bytes.empty();
}

}  // namespace

std::optional<std::string_view> AttributeInfo::alternative(int64_t number) const {
  constexpr std::string_view separator = ", ";
  std::string_view rest = alternatives;
  for (; number > 0; --number) {
    const size_t end = rest.find(separator);
    if (end == std::string_view::npos) break;
    rest.remove_prefix(end + separator.size());
  }
  if (number != 0) return std::nullopt;
  return rest.substr(0, rest.find(separator));
}

const AttributeInfo* OperatorInfo::find_attribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeInfo::name);
  return found != attributes.end() ? &*found : nullptr;
}

std::span<const OperatorInfo> operator_table() { return row::table; }

std::optional<Op> operator_named(std::string_view name) {
  const auto found = std::ranges::find(row::table, name, &OperatorInfo::name);
  if (found == row::table.end()) return std::nullopt;
  return static_cast<Op>(found - row::table.begin());
}

std::optional<std::string_view> canonicalize(Op op, Attributes& attributes) {
  for (const Attribute& attribute : attributes) {
    const AttributeInfo* known = info(op).find_attribute(attribute.name);
    if (known == nullptr || !accepts(*known, attribute.value)) return attribute.name;
  }
  Attributes canonical;
  for (const AttributeInfo& known : info(op).attributes) {
    const AttributeValue* value = attributes.find(known.name);
    if (value != nullptr && !is_zero(*value)) canonical.set({known.name, *value});
  }
  attributes = std::move(canonical);
  return std::nullopt;
}

}  // namespace pith
