// What the microkernels that read integer panels share: the parameters, and the epilogue.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

/// The bytes of a panel's 16 rows by one word.
inline constexpr int64_t line_bytes = panel_rows * 4;

/// Loads scales or minimums. Absent ones are zero.
HWY_INLINE Vector load_parameters(const Encoding& encoding, const void* values, int64_t index) {
  if (values == nullptr) return splat(0);
  return encoding.parameter_type == ElementType::f16
             ? load_widened<hwy::float16_t>(floats, values, index)
             : load(static_cast<const float*>(values) + index);
}

/// Returns where the parameters of a block lie for one of a panel's rows.
HWY_INLINE int64_t parameter_index(const EncodedPanel& panel, int64_t block, int64_t row) {
  return (panel.index * panel.blocks + block) * panel_rows + row;
}

HWY_INLINE Vector load_scales(const EncodedPanel& panel, int64_t block, int64_t row) {
  const Encoding& encoding = panel.encoding;
  const int64_t index = parameter_index(panel, block, row);
  if (encoding.row_scales == nullptr) return load_parameters(encoding, encoding.scales, index);
  const auto* factors = reinterpret_cast<const float*>(encoding.row_scales);
  return hn::ConvertTo(floats, load_widened<int8_t>(int32s, encoding.scales, index)) *
         load(factors + panel.index * panel_rows + row);
}

HWY_INLINE bool has_offsets(const Encoding& encoding) {
  return encoding.zero_points != nullptr || encoding.minimums != nullptr;
}

HWY_INLINE Int32Vector load_zero_points(const Encoding& encoding, int64_t index) {
  if (encoding.zero_points == nullptr) return hn::Zero(int32s);
  return encoding.storage == ElementType::i8
             ? load_widened<int8_t>(int32s, encoding.zero_points, index)
             : load_widened<uint8_t>(int32s, encoding.zero_points, index);
}

/// Returns what the integer 0 stands for.
HWY_INLINE Vector load_offsets(const EncodedPanel& panel, int64_t block, int64_t row,
                               Vector scales) {
  const Encoding& encoding = panel.encoding;
  const int64_t index = parameter_index(panel, block, row);
  return hn::NegMulAdd(scales, hn::ConvertTo(floats, load_zero_points(encoding, index)),
                       load_parameters(encoding, encoding.minimums, index));
}

HWY_INLINE void fetch_line(const void* base, int64_t bytes) {
  prefetch(reinterpret_cast<uintptr_t>(base) + bytes);
}

/// Adds the bias and the residual, and stores. `output` is the index of channel 0.
HWY_INLINE void store_product(Vector product, auto strip, const Epilogue<float>& epilogue,
                              int64_t output) {
  if (epilogue.bias != nullptr) product = product + strip.load(epilogue.bias);
  if (epilogue.residual != nullptr) product = product + strip.load(epilogue.residual + output);
  strip.store(product, epilogue.result + output);
}

}  // namespace pith::runtime::PITH_TARGET
