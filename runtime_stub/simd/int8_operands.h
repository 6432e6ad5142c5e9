// What the int8 GEMM is given. Nothing here may define a function, as in operands.h.
#pragma once

#include <cstdint>

#include "runtime_stub/simd/operands.h"

namespace pith::runtime {

/// Beyond this, a sum might not fit 32 bits.
inline constexpr int64_t most_int8_columns = INT32_MAX / (255 * 255);
/// The step of a block's rows is a multiple of this.
inline constexpr int64_t int8_row_alignment = 64;

#ifdef __x86_64__
inline constexpr int64_t int8_block_room = 3;
#else
inline constexpr int64_t int8_block_room = 1;
#endif

struct Int8Row {
  Int8Parameters scale;
  /// The index of its channel 0 in the result.
  int64_t output;
  /// The microkernel sets it.
  int32_t sum;
};

/// A block of input rows times the channels of an i8 matrix that has one block for each channel.
struct Int8Gemm {
  /// One spare row, and then the inputs, `row_step` apart. The microkernel overwrites all of them,
  /// and has `int8_block_room` times their size to work in.
  uint8_t* inputs;
  int64_t row_step;
  int64_t columns;
  Int8Row* rows;
  int64_t row_count;

  const Encoding* encoding;
  const void* panels;
  /// The first is a multiple of `panel_rows`.
  int64_t first_channel;
  int64_t last_channel;
  /// Its activation is left to the caller.
  Epilogue epilogue;
};

}  // namespace pith::runtime
