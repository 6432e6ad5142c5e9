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
  const int bit = bit_of_column(info(encoding.storage).bits, column % encoding.depth());
  const std::byte* word = panel + (column / encoding.depth() * panel_rows + lane) * 4;
  const std::byte element = word[bit / 8] >> bit % 8;
  return load_integer(encoding.storage, &element);
}

float dequantize(const Encoding& encoding, int64_t parameter, int64_t quantized) {
  if (encoding.zero_points != nullptr) {
    quantized -= load_integer(encoding.storage, encoding.zero_points + parameter);
  }
  const float scale = load_float(encoding.parameter_type, encoding.scales, parameter);
  const float scaled = scale * static_cast<float>(quantized);
  if (encoding.minimums == nullptr) return scaled;
  return scaled + load_float(encoding.parameter_type, encoding.minimums, parameter);
}

}  // namespace

const Storage* find_storage(ElementType type) {
  const Storage* found = std::ranges::find(storages, type, &Storage::type);
  return found != std::end(storages) ? found : nullptr;
}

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
      values[column] = dequantize(encoding, block * panel_rows + lane, quantized);
    }
  }
}

}  // namespace pith
