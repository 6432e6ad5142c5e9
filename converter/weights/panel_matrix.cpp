#include "converter/weights/panel_matrix.h"

#include <algorithm>
#include <array>

#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith {

using namespace runtime;

void PanelMatrix::add_product(PlainRows<const float> x, PlainRows<float> y, int64_t height,
                              int64_t width, int64_t depth) const {
  static const auto gemm = simd::gemm[detect_cpu_features()];
  std::array<const float*, most_block_rows> inputs;
  std::array<int64_t, most_block_rows> outputs;
  for (int64_t top = 0; top < height && depth > 0; top += most_block_rows) {
    const int64_t rows = std::min(height - top, most_block_rows);
    fill_steps(inputs.data(), rows, x.first + top * x.step, x.step);
    fill_steps(outputs.data(), rows, top * y.step, y.step);
    for (int64_t left = 0; left < width; left += group_channels) {
      const KRange<float> range = {inputs.data(), 0, depth, &elements_[left * columns_]};
      gemm({.k_ranges = &range,
            .k_range_count = 1,
            .rows = rows,
            .panel_step = panel_rows * columns_,
            .first_channel = left,
            .last_channel = std::min(left + group_channels, width),
            .outputs = outputs.data(),
            .epilogue = {y.first},
            .resumes = true});
    }
  }
}

}  // namespace pith
