// How a weight matrix lies in the file, where the kernels of every processor read it in place.
//
// A weight's first axis gives the matrix's rows (output channels) and all others its columns (the
// summed axis). Rows are grouped into panels of 16, stored one after another. Within a panel,
// columns are grouped by `depth()`, and each group holds its 16 rows in turn:
//
//   floats  depth 1   [panel][column][16 rows]
//   8 bits  depth 4   [panel][column / 4][16 rows][4 bytes]
//   4 bits  depth 8   [panel][column / 8][16 rows][4 bytes], where byte j holds column j in its
//                     low half and column j + 4 in its high half
//   5 or 6  depth 32  four such lines with each code's low 4 bits, and then a line for each further
//                     bit. There byte j holds the rest of columns j, j + 4 and so on, from its low
//                     end up; at 6 bits the first line has 16 columns and the second the others
//
// Missing rows and columns are zero bytes. A code of 5 or 6 bits is its integer plus 16 or 32, and
// one of 4 bits is its integer or else an index into `levels`. An integer q stands for
// `scale * q + minimum` or `scale * (q - zero point)`. Each row has its own parameters for every
// `block` columns, laid out as [panel][column / block][16 rows].
#pragma once

#include <cstddef>
#include <cstdint>

#include "schema/element_type.h"

namespace pith {

inline constexpr int64_t panel_rows = 16;

constexpr int64_t panel_count(int64_t rows) { return (rows + panel_rows - 1) / panel_rows; }

/// Whether panels can hold their elements in this type.
constexpr bool is_storage(ElementType type) {
  using enum ElementType;
  return type == f32 || type == f16 || type == bf16 || type == i8 || type == u8 || type == u4;
}

inline constexpr int level_count = 16;
/// No level is further from zero, so that a pair of products with bytes fits 16 bits.
inline constexpr int largest_level = 64;

/// Returns where an integer of so many bits starts in its row's word, given its column in the
/// group.
constexpr int bit_of_column(int bits, int column) { return column % 4 * 8 + column / 4 * bits; }

/// The encoding of a float32 weight that is stored in panels.
struct Encoding {
  ElementType storage = ElementType::f32;

  // The rest is for integers only.

  /// This is a multiple of `depth()`. One block that spans all columns is quantization per channel.
  int64_t block = 0;
  /// The type of scales and minimums: f32 or f16. With i8 there are no minimums, and a block's
  /// scale is its byte times its row's entry of `row_scales`.
  ElementType parameter_type = ElementType::f32;
  const std::byte* scales = nullptr;
  /// At most one of these two is present. A zero point is one byte, signed if `storage` is.
  const std::byte* minimums = nullptr;
  const std::byte* zero_points = nullptr;
  /// A float32 for each row of each panel.
  const std::byte* row_scales = nullptr;

  // These two go with u4, but not with each other.

  /// How many bits a code has beyond four: 0, 1 or 2.
  int high_bits = 0;
  /// The signed byte that each code stands for.
  const std::byte* levels = nullptr;

  constexpr int bits() const { return info(storage).bits + high_bits; }

  constexpr int64_t depth() const {
    return is_real(storage) ? 1 : high_bits != 0 ? 32 : 32 / bits();
  }

  constexpr int64_t panel_bytes(int64_t columns) const {
    const int64_t padded_columns = (columns + depth() - 1) / depth() * depth();
    return padded_columns * panel_rows * bits() / 8;
  }

  constexpr int64_t blocks(int64_t columns) const { return (columns + block - 1) / block; }
};

/// Writes the float32 panel of up to 16 consecutive rows, which may be at any alignment.
void pack_panel(const void* rows, int64_t row_count, int64_t columns, float* panel);

/// Writes the values of one row of an encoded matrix. This is the definition of every encoding.
void decode_row(const Encoding& encoding, const void* panels, int64_t columns, int64_t row,
                float* values);

}  // namespace pith
