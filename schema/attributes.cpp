#include "schema/attributes.h"

#include <algorithm>

namespace pith {
namespace {

template <class Stored, class Result = Stored>
Result value_or_zero(const AttributeValue* value) {
  const Stored* stored = std::get_if<Stored>(value);
  return stored != nullptr ? Result(*stored) : Result();
}

}  // namespace

std::span<const std::byte> bytes_of(const AttributeValue& value) {
  const auto bytes = []<class T>(const T& stored) -> std::span<const std::byte> {
    if constexpr (std::is_arithmetic_v<T>) {
      return std::as_bytes(std::span(&stored, 1));
    } else {
      return std::as_bytes(std::span(stored));
    }
  };
  return std::visit(bytes, value);
}

bool Attribute::operator==(const Attribute& other) const {
  return name == other.name && value.index() == other.value.index() &&
         std::ranges::equal(bytes_of(value), bytes_of(other.value));
}

int64_t Attributes::integer(std::string_view name) const {
  return value_or_zero<int64_t>(find(name));
}

float Attributes::real(std::string_view name) const { return value_or_zero<float>(find(name)); }

std::span<const int64_t> Attributes::integers(std::string_view name) const {
  return value_or_zero<std::vector<int64_t>, std::span<const int64_t>>(find(name));
}

std::string_view Attributes::text(std::string_view name) const {
  const auto* stored = std::get_if<std::string>(find(name));
  return stored != nullptr ? std::string_view(*stored) : "";
}

const AttributeValue* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(list_, name, &Attribute::name);
  return found != list_.end() ? &found->value : nullptr;
}

void Attributes::set(Attribute attribute) {
  const auto found = std::ranges::find(list_, attribute.name, &Attribute::name);
  if (found != list_.end()) {
    *found = std::move(attribute);
  } else {
    list_.push_back(std::move(attribute));
  }
}

Attributes Attributes::with(const Attributes& changes) const {
  Attributes result = *this;
  for (const Attribute& change : changes) result.set(change);
  return result;
}

}  // namespace pith
