#include "converter/litert/model/packing.h"

#include <algorithm>
#include <vector>

namespace pith::litert {

size_t packed_bytes(ElementType element, int64_t count) {
  return (static_cast<size_t>(count) * info(element).bits + 7) / 8;
}

Constant packed(const Constant& constant) {
  const int bits = info(constant.element()).bits;
  if (bits >= 8) return constant;
  const auto pack = [=](int64_t first, int64_t count, void* destination) {
    const int64_t per_byte = 8 / bits;
    std::vector<uint8_t> elements(count * per_byte);
    constant.read(first * per_byte, std::min(count * per_byte, constant.count() - first * per_byte),
                  elements.data());
    auto* bytes = static_cast<uint8_t*>(destination);
    std::fill_n(bytes, count, 0);
    for (int64_t index = 0; index < std::ssize(elements); ++index) {
      bytes[index / per_byte] |= (elements[index] & ((1 << bits) - 1)) << (index % per_byte * bits);
    }
  };
  const auto length = static_cast<int64_t>(packed_bytes(constant.element(), constant.count()));
  return Constant::derived(ElementType::u8, {length}, pack, constant.steps() + 1);
}

Constant unpacked(const Constant& bytes, ElementType element, const Shape& shape) {
  const int bits = info(element).bits;
  const int sign = is_signed(element) ? 1 << (bits - 1) : 0;
  return Constant::derived(element, shape, [=](int64_t first, int64_t count, void* destination) {
    const int64_t start = first * bits / 8;
    std::vector<uint8_t> stored(packed_bytes(element, first + count) - start);
    bytes.read(start, std::ssize(stored), stored.data());
    for (int64_t index = 0; index < count; ++index) {
      const int64_t place = (first + index) * bits;
      const int field = stored[place / 8 - start] >> (place % 8) & ((1 << bits) - 1);
      static_cast<int8_t*>(destination)[index] = static_cast<int8_t>((field ^ sign) - sign);
    }
  });
}

}  // namespace pith::litert
