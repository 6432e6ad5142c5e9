// Transposes batches of matrices, however narrow, whose elements have 1, 2 or 4 bytes.
//
// Vectors have 16 bytes at most, which keeps up with memory and suits short rows. The last one of a
// row overlaps those before it.
#pragma once

#include "runtime_stub/simd/vectors.h"

namespace pith::runtime::PITH_TARGET {

/// Interleaving the upper half of the rows with the lower rotates the bits of every element's
/// index by one. After log2(side) rounds, row and column have changed places.
template <class Tag, int side>
HWY_INLINE void transpose_square([[maybe_unused]] Tag tag,
                                 [[maybe_unused]] hn::Vec<Tag> (&square)[side]) {
#if HWY_TARGET != HWY_SCALAR
  PITH_UNROLL
  for (int round = 0; round < __builtin_ctz(side); ++round) {
    hn::Vec<Tag> mixed[side];
    PITH_UNROLL
    for (int i = 0; i < side / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(tag, square[i], square[i + side / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(tag, square[i], square[i + side / 2]);
    }
    PITH_UNROLL
    for (int i = 0; i < side; ++i) square[i] = mixed[i];
  }
#endif
}

template <class Element>
class Transposer {
 public:
  static void run(const Planes& given) {
    const Planes planes = given;
    const auto method = choose(planes);
    for (int64_t i = 0; i < planes.count; ++i) {
      method(planes, static_cast<const Element*>(planes.x) + i * planes.x_plane_step,
             static_cast<Element*>(planes.y) + i * planes.y_plane_step);
    }
  }

  /// Takes one plane, by only the methods that the smallest runtime has room for.
  static void run_one(const Planes& plane) {
    const auto* x = static_cast<const Element*>(plane.x);
    auto* y = static_cast<Element*>(plane.y);
#if HWY_TARGET != HWY_SCALAR
    const bool has_colours = plane.rows == 3 && plane.y_step == 3;
    if (has_colours && plane.columns >= length) return interleave<3>(plane, x, y);
#endif
    (has_squares(plane) ? by_squares : by_elements)(plane, x, y);
  }

 private:
  /// One of the two ways through a plane, with its steps in x and in y.
  struct Direction {
    int64_t size;
    int64_t x_step;
    int64_t y_step;
  };

  using Method = void (*)(const Planes& planes, const Element* x, Element* y);
  using Tag = hn::CappedTag<Element, 16 / sizeof(Element)>;
  static constexpr int64_t length = hn::MaxLanes(Tag());
  /// A square must fit in registers.
  using SquareTag = hn::CappedTag<Element, smaller(length, 8)>;
  static constexpr int64_t side = hn::MaxLanes(SquareTag());

  static Method choose(const Planes& planes) {
#if HWY_TARGET != HWY_SCALAR
    const int64_t rows = planes.rows;
    const int64_t columns = planes.columns;
    if (planes.y_step == rows && rows > 1 && rows <= 4 && columns >= length) {
      return rows == 2 ? interleave<2> : rows == 3 ? interleave<3> : interleave<4>;
    }
    if (planes.x_step == columns && columns > 1 && columns <= 4 && rows >= length) {
      return columns == 2 ? separate<2> : columns == 3 ? separate<3> : separate<4>;
    }
#endif
    return has_squares(planes) ? by_squares : by_elements;
  }

  static bool has_squares(const Planes& planes) {
    return side > 1 && planes.rows >= side && planes.columns >= side;
  }

  /// Lines that lie far apart compete for the cache, so it finishes a few of those at a time.
  static void by_squares(const Planes& planes, const Element* x, Element* y) {
    const int64_t x_step = planes.x_step;
    const int64_t y_step = planes.y_step;
    const Direction down{planes.rows, x_step, 1};
    const Direction across{planes.columns, 1, y_step};
    const Direction outer = x_step > y_step ? down : across;
    const Direction inner = x_step > y_step ? across : down;
    const int64_t band =
        (smaller(x_step, y_step) * sizeof(Element) < 1024 ? 256 : 64) / sizeof(Element);
    for (int64_t first = 0; first < inner.size; first += band) {
      const int64_t last = smaller(first + band, inner.size);
      for (int64_t next_outer = 0; next_outer < outer.size; next_outer += side) {
        const int64_t i = smaller(next_outer, outer.size - side);
        for (int64_t next_inner = first; next_inner < last; next_inner += side) {
          const int64_t j = smaller(next_inner, inner.size - side);
          turn_square(x + i * outer.x_step + j * inner.x_step, x_step,
                      y + i * outer.y_step + j * inner.y_step, y_step);
        }
      }
    }
  }

  static void by_elements(const Planes& given, const Element* x, Element* y) {
    const Planes planes = given;
    // A strip of rows stays in the cache while each of its columns is written.
    constexpr int64_t strip = 32;
    for (int64_t first = 0; first < planes.rows; first += strip) {
      const int64_t last = smaller(first + strip, planes.rows);
      for (int64_t column = 0; column < planes.columns; ++column) {
        for (int64_t row = first; row < last; ++row) {
          __builtin_memcpy(y + column * planes.y_step + row, x + row * planes.x_step + column,
                           sizeof(Element));
        }
      }
    }
  }

#if HWY_TARGET != HWY_SCALAR
  template <int rows>
  static void interleave(const Planes& planes, const Element* x, Element* y) {
    const int64_t step = planes.x_step;
    const int64_t last = planes.columns - length;
    for (int64_t next = 0; next < last + length; next += length) {
      const int64_t i = smaller(next, last);
      const auto row = [&](int r) PITH_INLINE_LAMBDA { return hn::LoadU(Tag(), x + r * step + i); };
      Element* const to = y + rows * i;
      if constexpr (rows == 2) hn::StoreInterleaved2(row(0), row(1), Tag(), to);
      if constexpr (rows == 3) hn::StoreInterleaved3(row(0), row(1), row(2), Tag(), to);
      if constexpr (rows == 4) hn::StoreInterleaved4(row(0), row(1), row(2), row(3), Tag(), to);
    }
  }

  template <int columns>
  static void separate(const Planes& planes, const Element* x, Element* y) {
    const int64_t step = planes.y_step;
    const int64_t last = planes.rows - length;
    for (int64_t next = 0; next < last + length; next += length) {
      const int64_t i = smaller(next, last);
      const Element* const from = x + columns * i;
      hn::Vec<Tag> v[columns];
      if constexpr (columns == 2) hn::LoadInterleaved2(Tag(), from, v[0], v[1]);
      if constexpr (columns == 3) hn::LoadInterleaved3(Tag(), from, v[0], v[1], v[2]);
      if constexpr (columns == 4) hn::LoadInterleaved4(Tag(), from, v[0], v[1], v[2], v[3]);
      PITH_UNROLL
      for (int c = 0; c < columns; ++c) hn::StoreU(v[c], Tag(), y + c * step + i);
    }
  }

#endif

  HWY_INLINE static void turn_square(const Element* x, int64_t x_step, Element* y, int64_t y_step) {
    const SquareTag tag;
    hn::Vec<SquareTag> square[side];
    PITH_UNROLL
    for (int i = 0; i < side; ++i) square[i] = hn::LoadU(tag, x + i * x_step);
    transpose_square(tag, square);
    PITH_UNROLL
    for (int i = 0; i < side; ++i) hn::StoreU(square[i], tag, y + i * y_step);
  }
};

void transpose(const void* x, int64_t x_step, void* y, int64_t y_step, int64_t rows,
               int64_t columns) {
  Transposer<uint32_t>::run_one({x, x_step, y, y_step, rows, columns});
}

void transpose_planes(const Planes& planes) {
  if (planes.element_bytes == 1) return Transposer<uint8_t>::run(planes);
  if (planes.element_bytes == 2) return Transposer<uint16_t>::run(planes);
  Transposer<uint32_t>::run(planes);
}

}  // namespace pith::runtime::PITH_TARGET
