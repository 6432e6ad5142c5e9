// Converts one key or value of a KV cache between float32 and any type that a cache may have.
#pragma once

#include "runtime_stub/base/tensor.h"
#include "runtime_stub/simd/microkernels.h"
#include "schema/cache_entry.h"

namespace pith::runtime {

/// Returns how many elements an entry of this type has beyond its channels.
constexpr int64_t entry_padding(ElementType element) {
  return element == ElementType::i8 ? cache_entry::scale_bytes : 0;
}

/// Takes the index of the entry's first element.
inline void read_entry(CpuFeatures cpu, const Tensor& tensor, int64_t index, float* row,
                       int64_t width) {
  switch (tensor.element) {
    case ElementType::f16: return simd::half::to_floats[cpu](tensor.as<Half>() + index, row, width);
    case ElementType::i8:
      simd::widen_entry[cpu](tensor.as<int8_t>() + index, row, width);
      return simd::hadamard[cpu](row, row, width);
    default: return simd::to_floats[cpu](tensor.as<float>() + index, row, width);
  }
}

/// Overwrites the row.
inline void write_entry(CpuFeatures cpu, const Tensor& tensor, int64_t index, float* row,
                        int64_t width) {
  switch (tensor.element) {
    case ElementType::f16:
      return simd::half::from_floats[cpu](row, tensor.as<Half>() + index, width);
    case ElementType::i8:
      simd::hadamard[cpu](row, row, width);
      return simd::round_entry[cpu](row, tensor.as<int8_t>() + index, width);
    default: return simd::from_floats[cpu](row, tensor.as<float>() + index, width);
  }
}

}  // namespace pith::runtime
