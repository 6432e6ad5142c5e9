// Defines the microkernels of dot_microkernels.def for the target that PITH_TARGET names.
#pragma once

#include "runtime_stub/simd/blockwise_gemm.h"
#include "runtime_stub/simd/blockwise_gemv.h"
#include "runtime_stub/simd/int8_depthwise.h"
#include "runtime_stub/simd/int8_gemm.h"

namespace pith::runtime::PITH_TARGET {

bool are_small_weights([[maybe_unused]] const Int8Weights& weights) {
#ifdef PITH_BYTES_SATURATE
  const hn::Repartition<uint8_t, decltype(int32s)> bytes;
  const int64_t words =
      (weights.channels + panel_rows - 1) / panel_rows * panel_rows * ((weights.columns + 3) / 4);
  for (int64_t i = 0; i < words; i += lanes) {
    const auto raised =
        hn::BitCast(bytes, hn::LoadU(int32s, weights.panels + i)) + hn::Set(bytes, 64);
    if (!hn::AllFalse(bytes, raised > hn::Set(bytes, 128))) return false;
  }
  return true;
#else
  return false;
#endif
}

}  // namespace pith::runtime::PITH_TARGET
