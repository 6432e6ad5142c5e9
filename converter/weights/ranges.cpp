#include "converter/weights/ranges.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "converter/weights/half_floats.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

using enum ElementType;
using enum Precision::Coding;

/// Returns a block of at most the precision's consecutive columns, as extents along each axis. It
/// keeps within one axis, so it is whole rows where no multiple of the grain does that.
Shape block_shape(const Shape& shape, Precision precision) {
  const int64_t grain = block_grain(precision);
  Shape block = shape;
  block[0] = 1;
  for (int64_t columns = std::min(precision.block, element_count(block)); columns >= grain;
       --columns) {
    if (columns == element_count(block)) break;
    if (columns % grain != 0) continue;
    int64_t inner = 1;
    size_t axis = shape.size() - 1;
    while (columns >= inner * shape[axis]) inner *= shape[axis--];
    if (columns % inner != 0 || (axis > 1 && shape[axis] % (columns / inner) != 0)) continue;
    std::fill_n(block.begin(), axis, 1);
    block[axis] = columns / inner;
    break;
  }
  return block;
}

Levels levels_of(Precision precision, bool without_offsets, float largest) {
  if (precision.coding == table) {
    return {table_levels.front(), table_levels.back(), true, false, true};
  }
  const int bits = precision.bits;
  const bool is_byte = bits == 8;
  const bool is_symmetric = without_offsets || precision.coding == symmetric;
  // Beside 8 bits, a half's rounding would be a good part of a step.
  const bool half_parameters =
      precision.coding == affine && !is_byte && 0x1p-8F <= largest && largest <= largest_f16 / 2;
  const int highest = (1 << (is_byte || is_symmetric ? bits - 1 : bits)) - 1;
  const int lowest = is_byte && is_symmetric ? -highest : highest + 1 - (1 << bits);
  return {lowest, highest, is_symmetric, half_parameters};
}

ElementType element_of(const Ranges& ranges) {
  if (ranges.precision.bits == 8 || ranges.precision.coding != affine) return i8;
  return ranges.levels.symmetric ? i4 : u4;
}

template <class T>
Constant listed(const Shape& shape, const auto& element_at) {
  return Constant::derived(element_type_of<T>, shape, [=](int64_t first, int64_t count, void* out) {
    for (int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = element_at(first + i);
  });
}

Constant scales_of(const std::shared_ptr<const Ranges>& ranges, const Shape& counts) {
  if (ranges->units.empty() || ranges->blocks == 1) {
    return listed<float>(counts, [=](int64_t i) { return ranges->parameters[i].scale; });
  }
  Shape row = counts;
  row[0] = 1;
  Shape column(counts.size(), 1);
  column[0] = counts[0];
  return Constant::dequantized(
      {listed<int8_t>(counts, [=](int64_t i) { return ranges->byte_scale(i); }), row,
       listed<float>(column, [=](int64_t i) { return ranges->units[i]; })});
}

}  // namespace

int64_t block_grain(Precision precision) { return precision.coding == affine ? 8 : 32; }

Ranges::Ranges(const Shape& shape, Precision precision, bool symmetric, float largest)
    : precision(precision),
      levels(levels_of(precision, symmetric, largest)),
      block(block_shape(shape, precision)),
      length(element_count(block)),
      rows(shape[0]),
      columns(element_count(shape) / rows),
      blocks((columns + length - 1) / length),
      parameters(rows * blocks),
      units(precision.coding == affine ? 0 : rows) {}

void Ranges::search(int64_t row, std::span<const float> weights, std::span<const float> importance,
                    std::span<const float> least_scales) {
  const std::span own = std::span(parameters).subspan(row * blocks, blocks);
  if (!units.empty()) {
    units[row] = search_byte_scales(weights, length, levels, importance, own);
    return;
  }
  for (int64_t i = 0; i < blocks; ++i) {
    own[i] = search_range(weights.subspan(i * length, std::min(length, columns - i * length)),
                          levels, importance.subspan(importance.empty() ? 0 : i * length));
    if (!least_scales.empty()) own[i].scale = std::max(own[i].scale, least_scales[row]);
  }
}

void Ranges::round(int64_t row, std::span<const float> weights, std::span<float> integers) const {
  for (int64_t i = 0; i < blocks; ++i) {
    round_to_levels(weights.subspan(i * length, std::min(length, columns - i * length)),
                    of_row(row)[i], levels, &integers[i * length]);
  }
}

int8_t Ranges::byte_scale(int64_t index) const {
  const float unit = units[index / blocks];
  return static_cast<int8_t>(unit != 0 ? std::lround(parameters[index].scale / unit) : 0);
}

Constant quantized(const Constant& matrix, Ranges ranges, Adjustment adjust) {
  const auto kept = std::make_shared<const Ranges>(std::move(ranges));
  const auto recipe = [matrix, kept, adjust = std::move(adjust)](int64_t first, int64_t count,
                                                                 void* out) {
    const int64_t columns = kept->columns;
    auto* bytes = static_cast<uint8_t*>(out);
    std::vector<float> integers(columns);
    const Interval rows = {first / columns, (first + count + columns - 1) / columns};
    for_each_row(matrix, rows, [&](int64_t row, std::span<const float> weights) {
      kept->round(row, weights, integers);
      adjust(*kept, row, weights, integers);
      const int64_t start = row * columns;
      bytes = std::transform(integers.begin() + std::max<int64_t>(first - start, 0),
                             integers.begin() + std::min(first + count - start, columns), bytes,
                             [](float q) { return static_cast<uint8_t>(static_cast<int>(q)); });
    });
  };

  Shape counts = matrix.shape();
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    counts[axis] = (counts[axis] + kept->block[axis] - 1) / kept->block[axis];
  }
  Quantization result{Constant::derived(element_of(*kept), matrix.shape(), recipe), kept->block,
                      scales_of(kept, counts)};
  if (!kept->levels.symmetric) {
    result.minimums = listed<float>(counts, [=](int64_t i) { return kept->parameters[i].offset; });
  }
  if (kept->precision.coding != affine) result.bits = kept->precision.bits;
  if (kept->levels.is_table) result.levels.assign(table_levels.begin(), table_levels.end());
  return Constant::dequantized(std::move(result));
}

void for_each_row(const Constant& matrix, Interval rows,
                  FunctionRef<void(int64_t, std::span<const float>)> visit) {
  constexpr int64_t piece_elements = int64_t{1} << 16;
  const int64_t columns = matrix.count() / matrix.shape()[0];
  const int64_t step = std::min(piece_elements / columns + 1, rows.size());
  std::vector<float> piece(step * columns);
  for (int64_t first = rows.first; first < rows.last; first += step) {
    const int64_t height = std::min(step, rows.last - first);
    matrix.read(first * columns, height * columns, piece.data());
    for (int64_t i = 0; i < height; ++i) {
      visit(first + i, std::span(piece).subspan(i * columns, columns));
    }
  }
}

}  // namespace pith
