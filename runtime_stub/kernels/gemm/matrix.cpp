#include "runtime_stub/kernels/gemm/matrix.h"

#include <algorithm>
#include <cstring>

namespace pith::runtime {

Matrix Matrix::of(const Tensor& weights) {
  Matrix matrix = row_major(weights.as<const float>(), weights.shape[0],
                            element_count(weights.shape.range(1, weights.rank())));
  matrix.encoding = weights.encoding;
  return matrix;
}

Upcoming Matrix::locate(Interval panels, Interval range) const {
  if (encoding == nullptr) return {};
  const int64_t step = encoding->panel_bytes(columns);
  const int64_t offset = panels.first * step + encoding->panel_bytes(range.first);
  return {reinterpret_cast<uintptr_t>(data) + static_cast<uintptr_t>(offset), panels.size(), step,
          encoding->panel_bytes(range.size())};
}

void Matrix::read_panel(const KernelContext& context, int64_t panel, Interval range,
                        float* destination) const {
  if (range.size() == 0) return;
  if (encoding != nullptr) {
    const auto* bytes =
        static_cast<const std::byte*>(data) + panel * encoding->panel_bytes(columns);
    const int64_t blocks = is_real(encoding->storage) ? 0 : encoding->blocks(columns);
    simd::widen[context.cpu]({*encoding, bytes, panel, blocks}, range.first, range.size(),
                             destination);
    return;
  }
  const float* source = row(panel * panel_rows) + range.first * column_step;
  const int64_t present = std::min(rows - panel * panel_rows, panel_rows);
  if (present < panel_rows) std::fill_n(destination, range.size() * panel_rows, 0.0F);
  if (column_step == 1) {
    simd::transpose[context.cpu](source, row_step, destination, panel_rows, present, range.size());
    return;
  }
  for (int64_t i = 0; i < range.size(); ++i, source += column_step, destination += panel_rows) {
    // A copy of known size is a few instructions instead of a call.
    if (present == panel_rows) {
      std::memcpy(destination, source, panel_rows * sizeof(float));
    } else {
      std::copy_n(source, present, destination);
    }
  }
}

void Matrix::read_panel(const KernelContext& context, int64_t panel, Interval range,
                        Half* destination) const {
  constexpr int64_t most = 64;
  alignas(64) float wide[most * panel_rows];
  for (int64_t first = range.first; first < range.last; first += most) {
    const Interval some{first, std::min(first + most, range.last)};
    const float* values = wide;
    if (is_in_panels_of<float>()) {
      values = as<float>() + (panel * columns + first) * panel_rows;
    } else {
      read_panel(context, panel, some, wide);
    }
    simd::half::from_floats[context.cpu](values, destination + (first - range.first) * panel_rows,
                                         some.size() * panel_rows);
  }
}

template <class T>
void Matrix::pack(const KernelContext& context, T* destination) const {
  for (int64_t panel = 0; panel < panel_count(rows); ++panel) {
    read_panel(context, panel, {0, columns}, destination + panel * panel_rows * columns);
  }
}

template <class T>
Status Matrix::make_panels(KernelContext& context) {
  if (is_in_panels_of<T>() || columns == 0) return {};
  T* panels = context.scratch<T>(panel_count(rows) * panel_rows * columns);
  if (panels == nullptr) return Status::out_of_memory();
  if (!context.only_measures) pack(context, panels);
  static constexpr Encoding in_panels{element_type_of<T>};
  *this = {.data = panels, .rows = rows, .columns = columns, .encoding = &in_panels};
  return {};
}

template void Matrix::pack(const KernelContext&, float*) const;
template Status Matrix::make_panels<float>(KernelContext&);
template Status Matrix::make_panels<Half>(KernelContext&);

}  // namespace pith::runtime
