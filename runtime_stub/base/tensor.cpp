#include "runtime_stub/base/tensor.h"

#include <algorithm>

#include "runtime_stub/base/size.h"

namespace pith {

bool is_within_limits(ElementType element, std::span<const int64_t> shape) {
  constexpr auto most = static_cast<int64_t>(std::min<uint64_t>(limits::tensor_bytes, PTRDIFF_MAX));
  auto bytes = static_cast<int64_t>(size_of(element));
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) return false;
  }
  return shape.size() <= limits::rank && bytes <= most;
}

std::string to_string(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t& size : shape) {
    if (&size != shape.data()) text += ',';
    text += to_string(Size(size));
  }
  return text += ']';
}

}  // namespace pith
