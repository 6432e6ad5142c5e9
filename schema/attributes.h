// An operator's attributes: a few named values of five generic kinds.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace pith {

/// Flags, choices and element types are integers.
using AttributeValue =
    std::variant<int64_t, float, std::vector<int64_t>, std::vector<float>, std::string>;

struct Attribute {
  Attribute() = default;
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Attribute(std::string_view name, T integer) : name(name), value(static_cast<int64_t>(integer)) {}
  Attribute(std::string_view name, AttributeValue value) : name(name), value(std::move(value)) {}

  /// Compares floats by their bits.
  bool operator==(const Attribute& other) const;

  /// A literal, or a name in the operator table.
  std::string_view name;
  AttributeValue value;
};

/// An attribute that is absent reads as zero, false, empty or its first choice.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes) : list_(attributes) {}
  explicit Attributes(std::vector<Attribute> attributes) : list_(std::move(attributes)) {}

  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  template <class Enum>
  Enum choice(std::string_view name) const {
    return static_cast<Enum>(integer(name));
  }
  float real(std::string_view name) const;
  std::span<const int64_t> integers(std::string_view name) const;
  /// A zero byte follows it.
  std::string_view text(std::string_view name) const;

  const AttributeValue* find(std::string_view name) const;
  void set(Attribute attribute);
  /// Returns a copy with `changes` set.
  Attributes with(const Attributes& changes) const;

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }
  bool empty() const { return list_.empty(); }
  /// Is meaningful between canonical lists; see `canonicalize` in operators.h.
  bool operator==(const Attributes&) const = default;

 private:
  std::vector<Attribute> list_;
};

/// Returns the bytes of a value's numbers or characters, for comparing and hashing.
std::span<const std::byte> bytes_of(const AttributeValue& value);

}  // namespace pith
