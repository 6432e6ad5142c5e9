#include "converter/litert/model/grid.h"

namespace pith::litert {

Grid tensor_grid(const Tensor& bytes) {
  const Scales scales = bytes.scales.value_or(Scales());
  return Grid::of(bytes.element, scales.scales.empty() ? 1 : scales.scales[0],
                  scales.zero_points.empty() ? 0 : scales.zero_points[0]);
}

Scales scales_of(Grid grid, ElementType bytes) {
  return {{grid.scale}, {grid.zero_point_in(bytes)}};
}

}  // namespace pith::litert
