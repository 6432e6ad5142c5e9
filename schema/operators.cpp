#include "schema/operators.h"

#include <algorithm>
#include <array>
#include <utility>

#include "schema/element_type.h"

namespace pith {
namespace {

// The words that the rows of operators.def are written in.
namespace row {

using enum trait::Trait;
constexpr int any = OperatorInfo::any;

struct Field {
  std::string_view name;
  AttributeKind kind;
  std::string_view alternatives = {};
};

constexpr Field integer(std::string_view name) { return {name, AttributeKind::integer}; }
constexpr Field flag(std::string_view name) { return {name, AttributeKind::flag}; }
constexpr Field element(std::string_view name) { return {name, AttributeKind::element}; }
constexpr Field real(std::string_view name) { return {name, AttributeKind::real}; }
constexpr Field integers(std::string_view name) { return {name, AttributeKind::integers}; }
constexpr Field text(std::string_view name) { return {name, AttributeKind::text}; }
template <class Enum>
constexpr Field choice(std::string_view name) {
  return {name, AttributeKind::choice, alternatives_of<Enum>};
}

#define PITH_ACTIVATION choice<Activation>("activation"), real("alpha"), real("beta")
#define PITH_WINDOW \
  integers("strides"), integers("dilations"), integers("pads"), choice<Padding>("padding")
#define PITH_REQUANTIZATION integer("zero"), integer("low"), integer("high")

constexpr void add_operand(OperatorInfo& info, std::string_view word) {
  const auto marked = [&](char mark) { return std::ranges::count(word, mark) > 0; };
  const size_t position = info.named_operands++;
  info.variadic = marked('.');
  if (marked('?')) info.optional_operands.insert(position, info.variadic);
  if (marked('#')) info.size_operands.insert(position, info.variadic);
  if (marked('*')) info.packed_operands.insert(position, info.variadic);
  if (!marked('?') && !info.variadic) info.required_operands = info.named_operands;
}

/// The table as it is gathered, with room to spare. Compilers allow only so many steps for that,
/// so words are found by a hash.
struct Draft {
  /// A word that several rows use is kept once.
  constexpr TablePiece add_word(std::string_view word) {
    const auto size = static_cast<uint16_t>(word.size());
    if (size == 0) return {};
    size_t slot = (word.front() * 31 + word.back()) * 7 + size;
    for (; words[slot %= words.size()].size != 0; ++slot) {
      const TablePiece known = words[slot];
      if (std::string_view(&letters[known.first], known.size) == word) return known;
    }
    std::ranges::copy(word, &letters[letter_count]);
    return words[slot] = {std::exchange(letter_count, letter_count + size), size};
  }

  /// So is a list of attributes that an earlier one holds.
  constexpr TablePiece add_attributes(std::initializer_list<Field> fields) {
    const auto size = static_cast<uint16_t>(fields.size());
    AttributeInfo* const list = &attributes[attribute_count];
    std::ranges::transform(fields, list, [&](const Field& field) {
      return AttributeInfo{add_word(field.name), add_word(field.alternatives), field.kind};
    });
    AttributeInfo* const known = std::search(attributes.data(), list, list, list + size);
    if (known == list) attribute_count += size;
    return {static_cast<uint16_t>(known - attributes.data()), size};
  }

  constexpr void add(std::string_view name, std::string_view operands, int results, int traits,
                     std::initializer_list<Field> fields) {
    if (name.ends_with('_')) name.remove_suffix(1);
    OperatorInfo& info = operators[row_count++];
    info = {add_word(name), add_attributes(fields), static_cast<uint16_t>(traits),
            static_cast<int8_t>(results)};
    while (!operands.empty()) {
      const auto length = static_cast<size_t>(std::ranges::find(operands, ' ') - operands.begin());
      add_operand(info, operands.substr(0, length));
      operands.remove_prefix(std::min(length + 1, operands.size()));
    }
  }

  std::array<OperatorInfo, operator_count> operators = {};
  std::array<AttributeInfo, 512> attributes = {};
  std::array<TablePiece, 1021> words = {};
  std::array<char, 4096> letters = {};
  uint16_t row_count = 0;
  uint16_t attribute_count = 0;
  uint16_t letter_count = 0;
};

constexpr Draft draft = [] {
  Draft rows;
#define PITH_CONTROL(name, operands, results, traits, ...) \
  PITH_OPERATOR(name, operands, results, (traits) | control, __VA_ARGS__)
#define PITH_OPERATOR(name, operands, results, traits, ...) \
  rows.add(#name, operands, results, traits, {__VA_ARGS__});
#include "schema/operators.def"
  return rows;
}();

}  // namespace row

template <size_t count, class List>
constexpr auto trimmed(const List& list) {
  std::array<typename List::value_type, count> front = {};
  std::copy_n(list.begin(), count, front.begin());
  return front;
}

constexpr auto all_operators = row::draft.operators;
constexpr auto all_attributes = trimmed<row::draft.attribute_count>(row::draft.attributes);
constexpr auto all_letters = trimmed<row::draft.letter_count>(row::draft.letters);

std::string_view text_of(TablePiece piece) {
  return {all_letters.data() + piece.first, piece.size};
}

bool is_zero(const AttributeValue& value) {
  const auto bytes = bytes_of(value);
  const bool scalar =
      std::holds_alternative<int64_t>(value) || std::holds_alternative<float>(value);
  return scalar ? std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; })
                : bytes.empty();
}

}  // namespace

std::string_view AttributeInfo::name() const { return text_of(name_piece); }
std::string_view AttributeInfo::alternatives() const { return text_of(alternatives_piece); }

bool AttributeInfo::accepts(const AttributeValue& value) const {
  const int64_t* number = std::get_if<int64_t>(&value);
  switch (kind) {
    case AttributeKind::integer: return number != nullptr;
    case AttributeKind::flag: return number != nullptr && (*number == 0 || *number == 1);
    case AttributeKind::choice: return number != nullptr && alternative(alternatives(), *number);
    case AttributeKind::element:
      return number != nullptr && (*number == 0 || element_type_numbered(*number));
    case AttributeKind::real: return std::holds_alternative<float>(value);
    case AttributeKind::integers: return std::holds_alternative<std::vector<int64_t>>(value);
    case AttributeKind::text: return std::holds_alternative<std::string>(value);
  }
  return false;
}

std::string_view OperatorInfo::name() const { return text_of(name_piece); }

std::span<const AttributeInfo> OperatorInfo::attributes() const {
  return {all_attributes.data() + attributes_piece.first, attributes_piece.size};
}

const AttributeInfo* OperatorInfo::find_attribute(std::string_view attribute) const {
  const std::span own = attributes();
  const auto found = std::ranges::find(own, attribute, &AttributeInfo::name);
  return found != own.end() ? &*found : nullptr;
}

std::span<const OperatorInfo> operator_table() { return all_operators; }

std::optional<Op> operator_named(std::string_view name) {
  const auto found = std::ranges::find(all_operators, name, &OperatorInfo::name);
  if (found == all_operators.end()) return std::nullopt;
  return static_cast<Op>(found - all_operators.begin());
}

std::optional<std::string_view> canonicalize(Op op, Attributes& attributes) {
  for (const Attribute& attribute : attributes) {
    const AttributeInfo* known = info(op).find_attribute(attribute.name);
    if (known == nullptr || !known->accepts(attribute.value)) return attribute.name;
  }
  Attributes canonical;
  for (const AttributeInfo& known : info(op).attributes()) {
    const AttributeValue* value = attributes.find(known.name());
    if (value != nullptr && !is_zero(*value)) canonical.set({known.name(), *value});
  }
  attributes = std::move(canonical);
  return std::nullopt;
}

}  // namespace pith
