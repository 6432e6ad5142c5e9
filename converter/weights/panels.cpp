#include "converter/weights/panels.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "converter/weights/half_floats.h"
#include "optimizer/ir/quantization.h"
#include "runtime_stub/simd/microkernels.h"
#include "schema/file_layout.h"

namespace pith {
namespace {

using enum ElementType;

/// How many elements are packed at a time.
constexpr int64_t piece_elements = int64_t{1} << 17;
/// A piece of a wide matrix is larger, up to this. Where the source has the matrix transposed, a
/// piece's height is the length of each run that is read.
constexpr int64_t most_piece_elements = int64_t{1} << 20;
constexpr int64_t good_height = 128;

int64_t rows_of(const Constant& matrix) { return matrix.shape()[0]; }
int64_t columns_of(const Constant& matrix) { return matrix.count() / rows_of(matrix); }

/// Returns how many consecutive columns share their parameters, if that is the same throughout.
std::optional<int64_t> column_block(const Quantization& quantization) {
  const Shape& shape = quantization.integers.shape();
  size_t axis = shape.size() - 1;
  while (axis > 0 && quantization.scales.shape()[axis] == 1) --axis;
  const int64_t inner = element_count(shape.range(axis + 1, shape.size()));
  if (axis == 0) return inner;
  const bool even = axis == 1 || shape[axis] % quantization.block[axis] == 0;
  return even ? std::optional(quantization.block[axis] * inner) : std::nullopt;
}

/// Bytes are stored signed, as integer kernels want them, and anything narrower unsigned.
Encoding codes_of(const Quantization& quantization) {
  if (quantization.bits < 8) return {.storage = u4, .high_bits = quantization.bits - 4};
  return {.storage = info(quantization.integers.element()).bits > 4 ? i8 : u4};
}

/// Returns what storing adds to each integer and zero point.
int shift_of(const Quantization& quantization) {
  const ElementType given = quantization.integers.element();
  if (info(given).bits == 8) return is_signed(given) ? 0 : -128;
  return is_signed(given) ? 8 : 0;
}

/// Returns the zero point as it would be stored, if all blocks have the same.
std::optional<int> common_zero_point(const Quantization& quantization) {
  const std::optional<Constant>& zeros = quantization.zero_points;
  if (quantization.minimums) return 0;
  if (zeros && !zeros->is_uniform()) return std::nullopt;
  return (zeros ? zeros->integer(0) : 0) + shift_of(quantization);
}

/// Returns what each code of 4 bits stands for, unless that is the code. A table also says a common
/// zero point, which saves a byte for each block.
std::vector<int8_t> levels_of(const Quantization& quantization) {
  const int zero = common_zero_point(quantization).value_or(0);
  if (zero == 0 || codes_of(quantization).storage != u4) return quantization.levels;
  std::vector<int8_t> levels(level_count);
  std::iota(levels.begin(), levels.end(), static_cast<int8_t>(-zero));
  return levels;
}

/// The code that is stored for each byte of a quantization's integers.
using CodeTable = std::array<uint8_t, 256>;

CodeTable code_table(const Quantization& quantization) {
  const int shift = quantization.bits < 8   ? 1 << (quantization.bits - 1)
                    : quantization.minimums ? 0
                                            : shift_of(quantization);
  CodeTable codes;
  for (int byte = 0; byte < std::ssize(codes); ++byte) codes[byte] = byte + shift;
  for (size_t code = 0; code < quantization.levels.size(); ++code) {
    codes[static_cast<uint8_t>(quantization.levels[code])] = code;
  }
  return codes;
}

/// Returns the scales' own quantization, if it is to a byte for each block and a factor for each
/// row.
const Quantization* byte_scales_of(const Quantization& quantization) {
  const Quantization* scales = quantization.scales.quantization();
  const bool fits = scales != nullptr && has_bytes_per_channel(quantization.scales) &&
                    scales->integers.element() == i8 && !scales->zero_points && !scales->minimums &&
                    scales->scales.count() == rows_of(quantization.integers) &&
                    scales->integers.count() > scales->scales.count() && !quantization.minimums;
  return fits ? scales : nullptr;
}

/// Has no early exit, so that it vectorizes.
template <bool (*test)(float)>
bool all_are(std::span<const float> values) {
  int32_t misses = 0;
  for (const float value : values) misses += test(value) ? 0 : 1;
  return misses == 0;
}

/// Returns the narrowest real type that holds every element.
ElementType narrowest_type(const Constant& given, bool allow_bf16) {
  const Constant constant = given.in_any_order();
  bool f16_holds = true;
  bool bf16_holds = allow_bf16;
  std::vector<float> values;
  // Nearly every tensor that has no such form shows it at once, so the pieces start small.
  for (int64_t first = 0, step = 64; first < constant.count() && (f16_holds || bf16_holds);
       first += step, step = std::min(step * 16, piece_elements)) {
    values.resize(std::min(step, constant.count() - first));
    constant.read(first, std::ssize(values), values.data());
    if (bf16_holds) bf16_holds = all_are<is_bf16>(values);
    if (f16_holds) f16_holds = all_are<is_f16>(values);
  }
  return bf16_holds ? bf16 : f16_holds ? f16 : f32;
}

/// Shows a matrix as plain rows of one panel: all their columns, or where those are too many, a
/// multiple of 32 at a time.
template <class T>
void for_each_panel(const Constant& matrix,
                    FunctionRef<void(const T* plain, int64_t height, int64_t width)> visit) {
  const int64_t rows = rows_of(matrix);
  const int64_t columns = columns_of(matrix);
  const int64_t piece_columns = std::min(columns, most_piece_elements / panel_rows);
  const int64_t elements =
      std::clamp(piece_columns * good_height, piece_elements, most_piece_elements);
  const int64_t piece_rows =
      std::min(panel_count(rows), elements / panel_rows / piece_columns) * panel_rows;
  std::vector<T> plain(piece_rows * piece_columns);

  for (int64_t top = 0; top < rows; top += piece_rows) {
    const int64_t height = std::min(piece_rows, rows - top);
    for (int64_t left = 0; left < columns; left += piece_columns) {
      const int64_t width = std::min(piece_columns, columns - left);
      const int64_t rows_per_read = width == columns ? height : 1;
      for (int64_t row = 0; row < height; row += rows_per_read) {
        matrix.read((top + row) * columns + left, rows_per_read * width, &plain[row * width]);
      }
      for (int64_t row = 0; row < height; row += panel_rows) {
        visit(&plain[row * width], std::min(panel_rows, height - row), width);
      }
    }
  }
}

void stream_as(ElementType type, std::span<const float> values, ByteSink sink) {
  if (type == f32) return sink(std::as_bytes(values));
  std::vector<uint16_t> halves(values.size());
  if (type == f16)
    std::ranges::transform(values, halves.begin(), [](float x) { return f16_bits(x); });
  if (type == bf16)
    std::ranges::transform(values, halves.begin(), [](float x) { return bf16_bits(x); });
  sink(std::as_bytes(std::span(halves)));
}

void stream_reals(const Constant& matrix, ElementType type, ByteSink sink) {
  const auto transpose = runtime::simd::transpose[runtime::detect_cpu_features()];
  std::vector<float> panel;
  for_each_panel<float>(matrix, [&](const float* plain, int64_t height, int64_t width) {
    panel.resize(width * panel_rows);
    if (height == panel_rows) {
      transpose(plain, width, panel.data(), panel_rows, height, width);
    } else {
      pack_panel(plain, height, width, panel.data());
    }
    stream_as(type, panel, sink);
  });
}

template <int bits>
void stream_codes(const Quantization& quantization, const Encoding& encoding, ByteSink sink) {
  constexpr int low_bits = bits == 8 ? 8 : 4;
  const CodeTable codes = code_table(quantization);
  std::vector<uint8_t> panel;
  const auto pack = [&](const uint8_t* plain, int64_t height, int64_t width) {
    panel.assign(encoding.panel_bytes(width), 0);
    for (int64_t row = 0; row < height; ++row) {
      for (uint64_t column = 0; column < static_cast<uint64_t>(width); ++column) {
        const auto put = [&](int first_line, int field_bits, int field) {
          const int depth = 32 / field_bits;
          const int bit = bit_of_column(field_bits, static_cast<int>(column % depth));
          const uint64_t line = column / 32 * bits + first_line + column % 32 / depth;
          panel[(line * panel_rows + row) * 4 + bit / 8] |= field << bit % 8;
        };
        const uint8_t code = codes[*plain++];
        put(0, low_bits, code & ((1 << low_bits) - 1));
        if constexpr (bits > low_bits) put(4, bits - low_bits, code >> low_bits);
      }
    }
    sink(std::as_bytes(std::span(panel)));
  };
  for_each_panel<uint8_t>(quantization.integers, pack);
}

/// Shows for each panel where its parameters are among the quantization's, in the file's order.
/// Missing rows repeat the last.
void for_each_parameter_list(const Quantization& quantization, int64_t block,
                             FunctionRef<void(std::span<const int64_t>)> visit) {
  const int64_t rows = rows_of(quantization.integers);
  const int64_t columns = columns_of(quantization.integers);
  std::vector<int64_t> indices;
  for (int64_t top = 0; top < rows; top += panel_rows, indices.clear()) {
    for (int64_t column = 0; column < columns; column += block) {
      for (int64_t row = top; row < top + panel_rows; ++row) {
        indices.push_back(quantization.parameter_of(std::min(row, rows - 1) * columns + column));
      }
    }
    visit(indices);
  }
}

}  // namespace

bool has_integer_panels(const Constant& matrix) {
  const Quantization* quantization = matrix.quantization();
  if (quantization == nullptr || matrix.shape().size() < 2) return false;
  const std::optional<int64_t> block = column_block(*quantization);
  return block && (*block >= columns_of(matrix) || *block % codes_of(*quantization).depth() == 0);
}

Constant sums_in_panels(const Constant& matrix) {
  const Quantization& quantization = *matrix.quantization();
  const int shift = shift_of(quantization);
  const int64_t columns = columns_of(matrix);
  std::vector<int32_t> sums(panel_count(rows_of(matrix)) * panel_rows);
  int64_t done = 0;
  for_each_panel<uint8_t>(quantization.integers,
                          [&](const uint8_t* plain, int64_t height, int64_t width) {
                            int32_t* const panel = &sums[done / columns * panel_rows];
                            for (int64_t row = 0; row < height; ++row) {
                              for (const uint8_t byte : std::span(plain + row * width, width)) {
                                panel[row] += static_cast<int8_t>(byte + shift);
                              }
                            }
                            done += width;
                          });
  return Constant::of({std::ssize(sums)}, sums);
}

Panels::Panels(Constant matrix, bool for_halves) : matrix_(std::move(matrix)) {
  if (has_integer_panels(matrix_)) {
    choose_integer_encoding(*matrix_.quantization());
    return;
  }
  if (for_halves || matrix_.count() >= fewest_halved) {
    encoding_.storage = narrowest_type(matrix_, !for_halves);
  }
  bytes_ = panel_count(rows_of(matrix_)) * encoding_.panel_bytes(columns_of(matrix_));
}

void Panels::choose_integer_encoding(const Quantization& quantization) {
  const int64_t panels = panel_count(rows_of(matrix_));
  const int64_t columns = columns_of(matrix_);
  encoding_ = codes_of(quantization);
  const int64_t depth = encoding_.depth();
  encoding_.block = (column_block(quantization).value_or(columns) + depth - 1) / depth * depth;
  if (byte_scales_of(quantization) != nullptr) {
    encoding_.parameter_type = i8;
  } else if (narrowest_type(quantization.scales, false) == f16 &&
             (!quantization.minimums || narrowest_type(*quantization.minimums, false) == f16)) {
    encoding_.parameter_type = f16;
  }

  bytes_ = panels * encoding_.panel_bytes(columns);
  const auto append = [&](uint64_t bytes) {
    const uint64_t offset = format::aligned(bytes_);
    bytes_ = offset + bytes;
    return offset;
  };
  const uint64_t blocks = panels * encoding_.blocks(columns) * panel_rows;
  offsets_.scales = append(blocks * size_of(encoding_.parameter_type));
  const bool has_levels = !levels_of(quantization).empty();
  if (quantization.minimums) {
    offsets_.minimums = append(blocks * size_of(encoding_.parameter_type));
  } else if (!has_levels && common_zero_point(quantization) != 0) {
    offsets_.zero_points = append(blocks);
  }
  if (encoding_.parameter_type == i8)
    offsets_.row_scales = append(panels * panel_rows * sizeof(float));
  if (has_levels) offsets_.levels = append(level_count);
}

void Panels::stream(ByteSink sink) const {
  if (is_real(encoding_.storage)) return stream_reals(matrix_, encoding_.storage, sink);
  const Quantization& quantization = *matrix_.quantization();
  switch (encoding_.bits()) {
    case 4: stream_codes<4>(quantization, encoding_, sink); break;
    case 5: stream_codes<5>(quantization, encoding_, sink); break;
    case 6: stream_codes<6>(quantization, encoding_, sink); break;
    default: stream_codes<8>(quantization, encoding_, sink);
  }
  stream_parameters(quantization, sink);
}

void Panels::stream_parameters(const Quantization& quantization, ByteSink sink) const {
  uint64_t written = panel_count(rows_of(matrix_)) * encoding_.panel_bytes(columns_of(matrix_));
  const auto write = [&](std::span<const std::byte> bytes) {
    sink(bytes);
    written += bytes.size();
  };
  const auto skip_to = [&](uint64_t offset) { write(std::vector<std::byte>(offset - written)); };
  const auto write_reals = [&](uint64_t offset, const Constant& parameters) {
    skip_to(offset);
    const Constant dense = parameters.materialized();
    const auto* all = static_cast<const float*>(dense.data());
    for_each_parameter_list(quantization, encoding_.block, [&](std::span<const int64_t> indices) {
      std::vector<float> values;
      for (const int64_t index : indices) values.push_back(all[index]);
      stream_as(encoding_.parameter_type, values, write);
    });
  };
  // Absent parameters are zeros.
  const auto write_bytes = [&](uint64_t offset, std::optional<Constant> parameters, int shift) {
    skip_to(offset);
    if (parameters) parameters = parameters->materialized();
    const auto* all = parameters ? static_cast<const uint8_t*>(parameters->data()) : nullptr;
    for_each_parameter_list(quantization, encoding_.block, [&](std::span<const int64_t> indices) {
      std::vector<uint8_t> values;
      for (const int64_t index : indices)
        values.push_back((all != nullptr ? all[index] : 0) + shift);
      write(std::as_bytes(std::span(values)));
    });
  };

  const Quantization* const byte_scales = byte_scales_of(quantization);
  if (offsets_.scales && byte_scales != nullptr)
    write_bytes(*offsets_.scales, byte_scales->integers, 0);
  if (offsets_.scales && byte_scales == nullptr) write_reals(*offsets_.scales, quantization.scales);
  if (offsets_.minimums && quantization.minimums) {
    write_reals(*offsets_.minimums, *quantization.minimums);
  }
  if (offsets_.zero_points) {
    write_bytes(*offsets_.zero_points, quantization.zero_points, shift_of(quantization));
  }
  if (offsets_.row_scales && byte_scales != nullptr) {
    skip_to(*offsets_.row_scales);
    std::vector<float> factors(panel_count(rows_of(matrix_)) * panel_rows);
    byte_scales->scales.read(0, rows_of(matrix_), factors.data());
    write(std::as_bytes(std::span(factors)));
  }
  if (offsets_.levels) {
    skip_to(*offsets_.levels);
    const std::vector<int8_t> levels = levels_of(quantization);
    write(std::as_bytes(std::span(levels)));
  }
}

}  // namespace pith
