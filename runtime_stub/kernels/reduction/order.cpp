#include "runtime_stub/kernels/reduction/order.h"

#include <bit>
#include <cmath>

#include "runtime_stub/kernels/elementwise/convert.h"

namespace pith::runtime {

void order_keys(const Tensor& tensor, int64_t first, int64_t count, uint64_t* keys) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  const ElementType type = tensor.element;
  convert_row(type, tensor.as<const std::byte>() + first * size_of(type),
              is_real(type) ? ElementType::f64 : ElementType::i64, keys, count);
  if (is_signed(type)) {
    for (int64_t i = 0; i < count; ++i) keys[i] ^= sign;
  } else if (is_real(type)) {
    for (int64_t i = 0; i < count; ++i) {
      const auto value = std::bit_cast<double>(keys[i]);
      keys[i] = std::isnan(value) ? nan_key : value < 0 ? ~keys[i] : keys[i] | sign;
    }
  }
}

}  // namespace pith::runtime
