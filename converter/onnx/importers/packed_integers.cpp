#include "converter/onnx/importers/packed_integers.h"

#include <algorithm>

namespace pith {

ElementType packed_type(NodeImport& node, int64_t bits, std::string_view role) {
  if (bits != 2 && bits != 4 && bits != 8) {
    node.unsupported("{} of {} bits are not supported. Quantize to 2, 4 or 8", role, bits);
  }
  return bits == 2 ? ElementType::u2 : bits == 4 ? ElementType::u4 : ElementType::u8;
}

bool asks_for_int8_accuracy(NodeImport& node) {
  // The lower levels allow inputs to be rounded to 16 bits at most, which would gain nothing.
  constexpr int64_t int8_accuracy_level = 4;
  return node.integer("accuracy_level", 0) == int8_accuracy_level;
}

Constant shaped_input(NodeImport& node, size_t index, std::string_view role, const Shape& shape) {
  const Constant& constant = node.constant_input(index, role);
  if (constant.count() != element_count(shape)) {
    node.invalid("{} should have the shape {}, not {}", role, to_string(shape),
                 to_string(constant.shape()));
  }
  return constant.reshaped(shape);
}

Constant unpacked(const Constant& bytes, ElementType element, int64_t width,
                  const std::vector<int64_t>& order) {
  if (bytes.element() != ElementType::u8) throw TypeError("packed integers must be given as bytes");
  Shape shape = bytes.shape();
  const int64_t line_bytes = std::exchange(shape.back(), width);
  const int bits = info(element).bits;
  return Constant::derived(element, shape, [=](int64_t first, int64_t count, void* destination) {
    const auto* line = static_cast<const uint8_t*>(bytes.data()) + first / width * line_bytes;
    int64_t column = first % width;
    for (uint8_t& integer : std::span(static_cast<uint8_t*>(destination), count)) {
      const int64_t bit = (order.empty() ? column : order[column]) * bits;
      integer = line[bit >> 3] >> (bit & 7) & ((1 << bits) - 1);
      if (++column == width) {
        column = 0;
        line += line_bytes;
      }
    }
  });
}

Constant packed_zero_points(NodeImport& node, size_t index, ElementType element, Shape shape) {
  const int bits = info(element).bits;
  if (node.optional_input(index) == nullptr) {
    return Constant::derived(element, shape, [bits](int64_t, int64_t count, void* destination) {
      std::fill_n(static_cast<uint8_t*>(destination), count, 1 << (bits - 1));
    });
  }
  const int64_t width = std::exchange(shape.back(), parts_of(shape.back() * bits, 8));
  return unpacked(shaped_input(node, index, "the zero points", shape), element, width);
}

Constant float_input(NodeImport& node, size_t index, std::string_view role, const Shape& shape) {
  return shaped_input(node, index, role, shape).as_floats();
}

}  // namespace pith
