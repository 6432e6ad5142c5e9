#include "converter/pith/bytes/filters.h"

#include <algorithm>
#include <cmath>

#include "optimizer/ir/grid.h"
#include "optimizer/ir/quantization.h"

namespace pith::bytes {

std::optional<Filters> Filters::of(const Node& product) {
  const Constant* weights = product.input(1).constant();
  const Value* bias = product.optional_input(2);
  if (weights == nullptr || !has_bytes_per_channel(*weights) ||
      (bias != nullptr && bias->constant() == nullptr)) {
    return {};
  }
  const Quantization& quantization = *weights->quantization();
  if (quantization.minimums) return {};
  const int middle = offset_of(quantization.integers.element());

  Filters filters{weights->shape(), std::vector<int8_t>(weights->count())};
  quantization.integers.read(0, weights->count(), filters.bytes.data());
  for (int8_t& byte : filters.bytes) byte = static_cast<int8_t>(byte - middle);
  const std::vector<double> scales = quantization.scales.reals();
  const std::vector<int64_t> zeros = quantization.zero_points ? quantization.zero_points->integers()
                                                              : std::vector<int64_t>(scales.size());
  for (int64_t row = 0; row < filters.rows(); ++row) {
    filters.scales.push_back(static_cast<float>(scales[row / quantization.block[0]]));
    filters.zeros.push_back(static_cast<int8_t>(zeros[row / quantization.block[0]] - middle));
  }
  filters.bias = bias != nullptr ? bias->constant()->reals() : std::vector<double>(filters.rows());
  return filters;
}

Filters Filters::rearranged(const Shape& other, ColumnMap column_of) const {
  Filters result{other, std::vector<int8_t>(element_count(other))};
  const int64_t width = result.columns();
  for (int64_t row = 0; row < result.rows(); ++row) {
    const int64_t source = row % rows();
    result.scales.push_back(scales[source]);
    result.zeros.push_back(zeros[source]);
    result.bias.push_back(bias[source]);
    for (int64_t column = 0; column < width; ++column) {
      const std::optional<int64_t> old = column_of(row, column);
      result.bytes[row * width + column] = old ? bytes[source * columns() + *old] : zeros[source];
    }
  }
  return result;
}

Filters Filters::as_terms() const {
  if (std::ranges::count(zeros, 0) == rows()) return *this;
  Filters result{shape, {}, scales, std::vector<int8_t>(rows()), bias};
  result.shape[1] *= 2;
  for (int64_t row = 0; row < rows(); ++row) {
    const int sign = zeros[row] == INT8_MIN ? -1 : 1;
    result.scales[row] *= static_cast<float>(sign);
    for (const int term : {0, 1}) {
      for (const int8_t byte : std::span(bytes).subspan(row * columns(), columns())) {
        result.bytes.push_back(static_cast<int8_t>((sign * (byte - zeros[row]) + term) >> 1));
      }
    }
  }
  return result;
}

void Filters::coarsen(int64_t row, float scale) {
  for (int8_t& byte : std::span(bytes).subspan(row * columns(), columns())) {
    byte = static_cast<int8_t>(std::lround((byte - zeros[row]) * double{scales[row]} / scale) +
                               zeros[row]);
  }
  scales[row] = scale;
}

Constant Filters::weights() const {
  Shape block = shape;
  Shape counts(shape.size(), 1);
  std::swap(block[0], counts[0]);
  return Constant::dequantized({Constant::of(shape, bytes), block, Constant::of(counts, scales),
                                Constant::of(counts, zeros)});
}

}  // namespace pith::bytes
