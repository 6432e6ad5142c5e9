#include "runtime_stub/kernels/quantized/int8_inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime_stub/kernels/work.h"

namespace pith::runtime {
namespace {

/// Spans the values and zero. A value that is not finite makes the scale, and so the results, NaN.
Int8Parameters scale_for(Bounds bounds) {
  const float low = std::min(bounds.least, 0.0F);
  const float high = std::max(bounds.greatest, 0.0F);
  const float scale = std::max(high / 255 - low / 255, std::numeric_limits<float>::min());
  if (!std::isfinite(scale)) return {std::numeric_limits<float>::quiet_NaN()};
  return {scale, static_cast<uint8_t>(std::min(0.5F - low / scale, 255.0F))};
}

}  // namespace

void Int8Inputs::view(const Tensor& x, const Int8Parameters& scale) {
  bytes_ = x.as<const uint8_t>();
  only_scale_ = scale;
}

Status Int8Inputs::quantize(KernelContext& context, const Tensor& x, int64_t parts, int64_t rows) {
  auto* bytes = context.scratch<uint8_t>(x.count());
  auto* scales = context.scratch<Int8Parameters>(parts);
  if (bytes == nullptr || scales == nullptr) return Status::out_of_memory();
  const int64_t length = x.count() / parts;
  context.parallel_for(parts, streaming_grain(length), [&](int64_t part, int64_t end, size_t) {
    for (; part < end; ++part) {
      const float* values = x.as<const float>() + part * length;
      scales[part] = scale_for(simd::bounds[context.cpu](values, length));
      simd::quantize[context.cpu](values, scales[part], bytes + part * length, length);
    }
  });
  bytes_ = bytes;
  scales_ = scales;
  part_rows_ = rows / parts;
  return {};
}

void Int8Inputs::copy_rows(Interval rows, int64_t channels, const Int8Gemm& block) const {
  uint8_t* copy = block.inputs + block.row_step;
  for (int64_t row = rows.first; row < rows.last; ++row, copy += block.row_step) {
    std::memcpy(copy, bytes_ + row * block.columns, block.columns);
    block.rows[row - rows.first] = {scale_of(row), row * channels};
  }
}

void Int8Inputs::copy_windows(const Window& window, Interval positions, int64_t depth, Tap* taps,
                              const Int8Gemm& block) const {
  window.for_each_run(positions, taps, [&](const Window::Run& run) {
    const int64_t first = run.position - positions.first;
    uint8_t* const copies = block.inputs + (first + 1) * block.row_step;
    for (int64_t i = 0; i < run.count; ++i) {
      const Int8Parameters& scale = scale_of(run.position + i);
      block.rows[first + i] = {scale, run.output + i * run.output_step};
      if (run.tap_count * depth == block.columns) continue;
      std::memset(copies + i * block.row_step, scale.zero_point, block.columns);
    }
    // Taps that are neighbours both in the window and in the input are copied at once.
    const Tap* const end = run.taps + run.tap_count;
    for (const Tap *tap = run.taps, *next = tap; tap != end; tap = next) {
      do {
        ++next;
      } while (next != end && next->index == next[-1].index + 1 &&
               next->input == next[-1].input + depth);
      for (int64_t i = 0; i < run.count; ++i) {
        std::memcpy(copies + i * block.row_step + tap->index * depth,
                    bytes_ + tap->input + i * run.input_step, (next - tap) * depth);
      }
    }
  });
}

}  // namespace pith::runtime
