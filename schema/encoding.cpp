#include "schema/encoding.h"

#include <algorithm>
#include <cstring>

#include "schema/number.h"

namespace pith {
namespace {

float load_float(ElementType type, const std::byte* values, int64_t index) {
  return static_cast<float>(load_real(type, values + index * static_cast<int64_t>(size_of(type))));
}

int64_t load_quantized(const Encoding& encoding, const std::byte* panel, int64_t lane,
                       int64_t column) {
  // Any 32 columns fill as many lines as a code has bits.
  const std::byte* const group = panel + (column / 32 * encoding.bits() * panel_rows + lane) * 4;
  const auto field = [&](int first_line, int bits) {
    const int depth = 32 / bits;
    const int bit = bit_of_column(bits, static_cast<int>(column % depth));
    const std::byte byte = group[(first_line + column % 32 / depth) * panel_rows * 4 + bit / 8];
    return byte >> bit % 8 & static_cast<std::byte>((1 << bits) - 1);
  };
  const std::byte low = field(0, info(encoding.storage).bits);
  if (encoding.levels != nullptr)
    return static_cast<int8_t>(encoding.levels[static_cast<int>(low)]);
  if (encoding.high_bits == 0) return load_integer(encoding.storage, &low);
  return static_cast<int>(field(4, encoding.high_bits) << 4 | low) - (8 << encoding.high_bits);
}

float dequantize(const Encoding& encoding, int64_t row, int64_t parameter, int64_t quantized) {
  if (encoding.zero_points != nullptr) {
    quantized -= load_integer(encoding.storage, encoding.zero_points + parameter);
  }
  float scale = load_float(encoding.parameter_type, encoding.scales, parameter);
  if (encoding.row_scales != nullptr)
    scale *= load_float(ElementType::f32, encoding.row_scales, row);
  const float scaled = scale * static_cast<float>(quantized);
  if (encoding.minimums == nullptr) return scaled;
  return scaled + load_float(encoding.parameter_type, encoding.minimums, parameter);
}

}  // namespace

void pack_panel(const void* rows, int64_t row_count, int64_t columns, float* panel) {
  const auto* source = static_cast<const char*>(rows);
  for (int64_t column = 0; column < columns; ++column, panel += panel_rows) {
    for (int64_t row = 0; row < row_count; ++row) {
      std::memcpy(panel + row, source + (row * columns + column) * 4, sizeof(float));
    }
    std::fill(panel + row_count, panel + panel_rows, 0.0F);
  }
}

void decode_row(const Encoding& encoding, const void* panels, int64_t columns, int64_t row,
                float* values) {
  const int64_t index = row / panel_rows;
  const int64_t lane = row % panel_rows;
  const auto* panel = static_cast<const std::byte*>(panels) + index * encoding.panel_bytes(columns);
  for (int64_t column = 0; column < columns; ++column) {
    if (is_real(encoding.storage)) {
      values[column] = load_float(encoding.storage, panel, column * panel_rows + lane);
    } else {
      const int64_t block = index * encoding.blocks(columns) + column / encoding.block;
      const int64_t quantized = load_quantized(encoding, panel, lane, column);
      values[column] = dequantize(encoding, row, block * panel_rows + lane, quantized);
    }
  }
}

}  // namespace pith
