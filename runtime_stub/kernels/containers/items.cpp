#include "runtime_stub/kernels/containers/items.h"

#include <algorithm>

namespace pith::runtime {
namespace {

const char* described(Container container) {
  switch (container) {
    case Container::tensor: return "a tensor";
    case Container::sequence: return "a sequence";
    case Container::optional: return "an optional tensor";
    default: return "an optional sequence";
  }
}

}  // namespace

Status require_type(const Tensor& value, Container container, ElementType element) {
  if (value.container == container && value.element == element) return {};
  return Status::error(StatusCode::invalid_input, "%s of %s is needed, not %s of %s",
                       described(container), name_of(element), described(value.container),
                       name_of(value.element));
}

Status damaged_records() {
  return Status::error(StatusCode::invalid_input,
                       "the bytes of a sequence or optional are damaged");
}

Status write_items(const KernelCall& call, std::span<const Tensor* const> items) {
  int64_t bytes = 0;
  for (const Tensor* item : items) bytes += record_bytes(*item);
  PITH_TRY(call.context.allocate(call.output(), {bytes}));
  auto* end = call.output().as<std::byte>();
  for (const Tensor* item : items) end = write_record(*item, end);
  return {};
}

Status copy_to_result(const KernelCall& call, const Tensor& value) {
  Tensor& result = call.output();
  PITH_TRY(require_type(value, result.container, result.element));
  PITH_TRY(call.context.allocate(result, value.shape));
  std::copy_n(value.as<const std::byte>(), value.bytes(), result.as<std::byte>());
  return {};
}

}  // namespace pith::runtime
