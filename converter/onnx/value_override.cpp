#include "converter/onnx/value_override.h"

#include <algorithm>
#include <ranges>

#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"
#include "schema/number.h"

namespace pith {
namespace {

/// Fails for an integer that the type cannot hold.
bool parse_element(std::string_view text, ElementType element, void* destination) {
  if (is_real(element)) {
    double number = 0;
    if (!read_number(text, number)) return false;
    store_real(element, number, destination);
    return true;
  }
  if (element == ElementType::boolean && (text == "true" || text == "false")) {
    text = text == "true" ? "1" : "0";
  }
  int64_t number = 0;
  uint64_t natural = 0;
  if (!(is_signed(element) ? read_number(text, number) : read_number(text, natural))) return false;
  if (!is_signed(element)) number = static_cast<int64_t>(natural);
  store_integer(element, number, destination);
  return load_integer(element, destination) == number;
}

}  // namespace

Constant value_override(std::string_view name, const Type& type, std::string_view text) {
  const size_t width = size_of(type.element);
  std::vector<std::byte> bytes;
  int64_t count = 0;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view number(part.begin(), part.end());
    bytes.resize(++count * width);
    if (!type.is_tensor() || !parse_element(number, type.element, &*(bytes.end() - width))) {
      throw Error(ErrorKind::usage, "the input {:?} is {}, and cannot hold {:?}", name,
                  to_string(type), number);
    }
  }
  // Where the model leaves the shape open, a list makes a vector.
  std::optional<Shape> shape = type.fixed_shape();
  if (!type.ranked() && count == 1) shape = Shape();
  if (!shape && (!type.ranked() || type.rank() == 1)) shape = Shape{count};
  if (!shape) {
    throw Error(ErrorKind::usage,
                "the input {:?} is {}. To set it, also give its shape with --shape", name,
                to_string(type));
  }
  if (count == element_count(*shape)) return Constant::copy(type.element, *shape, bytes.data());
  if (count != 1) {
    throw Error(ErrorKind::usage, "the input {:?} is {}, and cannot be set to {} values", name,
                to_string(type), count);
  }
  return Constant::derived(type.element, *shape, [bytes](int64_t, int64_t length, void* out) {
    auto* next = static_cast<std::byte*>(out);
    for (int64_t i = 0; i < length; ++i) next = std::ranges::copy(bytes, next).out;
  });
}

}  // namespace pith
