#include "optimizer/ir/literal_parser.h"

#include "optimizer/ir/spelling.h"
#include "schema/number.h"

namespace pith {
namespace {

constexpr int deepest_size = 128;

/// Returns a number in [0, 1) that looks unrelated to those of nearby keys.
double scrambled(uint64_t key) {
  for (int round = 0; round < 3; ++round) key = (key ^ (key >> 29)) * 0x9e3779b97f4a7c15;
  return static_cast<double>(key >> 48) / 0x1p16;
}

}  // namespace

ElementType LiteralParser::element() {
  const std::string_view word = scanner_.word();
  const std::optional<ElementType> element = element_type_named(word);
  if (!element) scanner_.fail(quoted_text(word) + " is no element type");
  return *element;
}

Type LiteralParser::type() {
  const bool optional = scanner_.accept("optional");
  if (optional) scanner_.expect("<");
  const bool sequence = scanner_.accept("sequence");
  if (sequence) scanner_.expect("<");
  Type type{element()};
  if (sequence) type.container = optional ? Container::optional_sequence : Container::sequence;
  if (optional && !sequence) type.container = Container::optional;

  type.vacant = !type.is_tensor() && scanner_.peek() != '[';
  if (!type.vacant && !scanner_.accept("[*]")) {
    scanner_.expect("[");
    type.shape.emplace();
    scanner_.list("]", [&] {
      type.shape->push_back(sum(0));
      const Size size = type.shape->back();
      if (type.rank() > limits::rank || size.is_invalid() || less(size, 0).holds()) {
        scanner_.fail("no tensor has this shape");
      }
    });
  }
  if (sequence) scanner_.expect(">");
  if (optional) scanner_.expect(">");
  return type;
}

Size LiteralParser::sum(int depth) {
  if (depth > deepest_size) scanner_.fail("a size is nested too deeply");
  Size total = product(depth);
  while (scanner_.accept("+") || scanner_.peek() == '-') total = total + product(depth);
  return total;
}

Size LiteralParser::product(int depth) {
  Size total = factor(depth);
  while (scanner_.accept("*")) total = total * factor(depth);
  return total;
}

Size LiteralParser::factor(int depth) {
  const char next = scanner_.peek();
  if (next == '-' || (next >= '0' && next <= '9')) return scanner_.integer();
  if (scanner_.accept("?")) {
    if (scanner_.peek_word().empty()) return sizes_.dimension();
    return symbol("?" + std::string(scanner_.word()), {});
  }
  const std::string name = scanner_.name();
  if (!scanner_.accept("(")) return symbol(quoted_text(name), name);
  const auto step = static_cast<SizeStep>(number_among(alternatives_of<SizeStep>, name));
  std::vector<Size> operands;
  scanner_.list(")", [&] { operands.push_back(sum(depth + 1)); });
  if (operands.size() != (step == SizeStep::select ? 3 : 2)) {
    scanner_.fail(name + " has the wrong number of operands");
  }
  return apply_step(step, operands);
}

Size LiteralParser::symbol(const std::string& key, std::string_view name) {
  const auto [entry, is_new] = symbols_.try_emplace(key);
  if (is_new) entry->second = sizes_.dimension(name);
  return entry->second;
}

Constant LiteralParser::made_up(ElementType element, const Shape& shape) {
  const uint64_t seed = ++seed_ << 40;
  return Constant::derived(element, shape, [=](int64_t first, int64_t count, void* destination) {
    for (int64_t i = 0; i < count; ++i) {
      std::byte* place = static_cast<std::byte*>(destination) + i * size_of(element);
      const double fraction = scrambled(seed + first + i);
      if (is_real(element)) {
        store_real(element, 2 * fraction - 1, place);
      } else {
        store_integer(element, static_cast<int64_t>(fraction * 8), place);
      }
    }
  });
}

Constant LiteralParser::constant() {
  const Type type = this->type();
  const std::optional<Shape> shape = type.fixed_shape();
  if (!shape || !is_within_limits(type.element, *shape)) {
    scanner_.fail("a constant cannot be of the type " + to_string(type));
  }
  if (scanner_.accept("...")) return made_up(type.element, *shape);

  std::vector<std::byte> bytes;
  const auto read_element = [&] {
    bytes.resize(bytes.size() + size_of(type.element));
    std::byte* place = &bytes[bytes.size() - size_of(type.element)];
    if (is_real(type.element)) {
      store_real(type.element, scanner_.real(), place, Overflow::infinity_or_nan);
    } else if (scanner_.accept("true")) {
      store_integer(type.element, 1, place);
    } else {
      store_integer(type.element, scanner_.accept("false") ? 0 : scanner_.integer(), place);
    }
  };
  if (!scanner_.accept("[")) {
    read_element();
    return Constant::copy(type.element, {}, bytes.data()).broadcast(*shape);
  }
  scanner_.list("]", read_element);
  if (bytes.size() != element_count(*shape) * size_of(type.element)) {
    scanner_.fail("the list's length does not fit " + to_string(type));
  }
  return Constant::copy(type.element, *shape, bytes.data());
}

int64_t LiteralParser::number_among(std::string_view list, std::string_view word) {
  for (int64_t number = 0; alternative(list, number); ++number) {
    if (alternative(list, number) == word) return number;
  }
  scanner_.fail(quoted_text(word) + " is none of " + std::string(list));
}

AttributeValue LiteralParser::attribute_value(const AttributeInfo& attribute) {
  std::vector<int64_t> integers;
  switch (attribute.kind) {
    case AttributeKind::integer: return scanner_.integer();
    case AttributeKind::flag: return number_among("false, true", scanner_.word());
    case AttributeKind::choice: return number_among(attribute.alternatives(), scanner_.word());
    case AttributeKind::element: return static_cast<int64_t>(element());
    case AttributeKind::real: return static_cast<float>(scanner_.real());
    case AttributeKind::integers:
      scanner_.expect("[");
      scanner_.list("]", [&] { integers.push_back(scanner_.integer()); });
      return integers;
    case AttributeKind::text: break;
  }
  return scanner_.name();
}

Attributes LiteralParser::attributes(Op op) {
  Attributes attributes;
  if (info(op).attributes().empty() || !scanner_.accept("{")) return attributes;
  scanner_.list("}", [&] {
    const std::string_view name = scanner_.word();
    const AttributeInfo* attribute = info(op).find_attribute(name);
    if (attribute == nullptr) scanner_.fail("there is no attribute " + quoted_text(name));
    scanner_.expect("=");
    attributes.set({attribute->name(), attribute_value(*attribute)});
  });
  return attributes;
}

}  // namespace pith
