// What the kernels of sequences and optionals share. They have no shape rules, so they check types.
#pragma once

#include <span>

#include "runtime_stub/base/records.h"
#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {

Status require_type(const Tensor& value, Container container, ElementType element);

[[gnu::cold]] Status damaged_records();

/// Makes the result hold these items.
Status write_items(const KernelCall& call, std::span<const Tensor* const> items);

/// Makes the result a copy of a value, which must be of its type.
Status copy_to_result(const KernelCall& call, const Tensor& value);

template <class T>
Status write_scalar(const KernelCall& call, T value) {
  return copy_to_result(call, {.element = element_type_of<T>, .data = &value});
}

}  // namespace pith::runtime
