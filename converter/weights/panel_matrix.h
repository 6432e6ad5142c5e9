// The runtime's float GEMM, for the converter's own linear algebra. Its last digits depend on the
// processor, so only calibration may use it.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime_stub/kernels/work.h"
#include "schema/encoding.h"

namespace pith {

/// Rows of floats that lie `step` apart.
template <class T>
struct PlainRows {
  T* first;
  int64_t step;
};

/// A matrix of zeros at first, in the layout that the GEMM reads.
class PanelMatrix {
 public:
  PanelMatrix(int64_t rows, int64_t columns)
      : columns_(columns), elements_(panel_count(rows) * panel_rows * columns) {}

  /// The rows of one panel lie side by side.
  float& at(int64_t row, int64_t column) {
    return elements_[(row / panel_rows * columns_ + column) * panel_rows + row % panel_rows];
  }

  /// Adds to y[i, j] the product of row i of x with its own row j, over the first `depth` columns,
  /// for each i below `height` and each j below `width`.
  void add_product(PlainRows<const float> x, PlainRows<float> y, int64_t height, int64_t width,
                   int64_t depth) const;

 private:
  int64_t columns_;
  std::vector<float> elements_;
};

}  // namespace pith
