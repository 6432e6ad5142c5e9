#include "runtime_stub/kernels/copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

using Axis = Walker::Axis;

/// Calls `body` with an item's size, as a constant where one move copies it.
template <class Body>
void with_item_size(int64_t bytes, Body body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<int64_t, 1>());
    case 2: return body(std::integral_constant<int64_t, 2>());
    case 4: return body(std::integral_constant<int64_t, 4>());
    case 8: return body(std::integral_constant<int64_t, 8>());
    default: return body(bytes);
  }
}

template <class Word>
void fill_words(void* destination, const void* item, int64_t count) {
  Word word;
  std::memcpy(&word, item, sizeof word);
  auto* to = static_cast<std::byte*>(destination);
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * sizeof word, &word, sizeof word);
}

/// Takes out the axis along which the source is dense, which makes the plane a transposition.
Axis take_rows(Walker& walker, int64_t item_bytes) {
  for (size_t index = 0; index < walker.axes().size(); ++index) {
    if (walker.axes()[index].strides[1] == item_bytes) return walker.take_axis(index);
  }
  return walker.take_innermost();
}

void transpose_plane(CpuFeatures cpu, const Axis& rows, const Axis& columns, int64_t item_bytes,
                     std::byte* to, const std::byte* from) {
  // A few planes are interleaved one at a time, except for the colours of a float image.
  const bool colours = item_bytes == 4 && columns.size == 3 && rows.strides[0] == 12;
  if (columns.size < 4 && !colours) return copy_plane(columns, rows, item_bytes, to, from);
  const bool aligned = (std::bit_cast<uintptr_t>(to) | std::bit_cast<uintptr_t>(from) |
                        static_cast<uintptr_t>(rows.strides[0] | columns.strides[1])) %
                           4 ==
                       0;
  if (item_bytes == 4 && columns.strides[0] == 4 && aligned) {
    return simd::transpose[cpu](from, columns.strides[1] / 4, to, rows.strides[0] / 4, columns.size,
                                rows.size);
  }
  // This goes by strips of columns, so that each cache line of the source is fetched once.
  constexpr int64_t strip = 32;
  for (int64_t first = 0; first < columns.size; first += strip) {
    copy_plane(rows, {std::min(strip, columns.size - first), columns.strides}, item_bytes,
               to + first * columns.strides[0], from + first * columns.strides[1]);
  }
}

}  // namespace

// Copies of it in each caller would be large, and no quicker.
[[gnu::noinline]] void fill_items(void* destination, const void* item, int64_t item_bytes,
                                  int64_t count) {
  switch (item_bytes) {
    case 1: return fill_words<uint8_t>(destination, item, count);
    case 2: return fill_words<uint16_t>(destination, item, count);
    case 4: return fill_words<uint32_t>(destination, item, count);
    case 8: return fill_words<uint64_t>(destination, item, count);
    default:
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(static_cast<std::byte*>(destination) + i * item_bytes, item, item_bytes);
      }
  }
}

void copy_plane(const Axis& rows, const Axis& columns, int64_t item_bytes, void* destination,
                const void* source) {
  const int64_t count = columns.size;
  const int64_t to_stride = columns.strides[0];
  const int64_t from_stride = columns.strides[1];
  for (int64_t row = 0; row < rows.size; ++row) {
    auto* to = static_cast<std::byte*>(destination) + row * rows.strides[0];
    const auto* from = static_cast<const std::byte*>(source) + row * rows.strides[1];
    if (to_stride == item_bytes && from_stride == item_bytes) {
      std::memcpy(to, from, count * item_bytes);
    } else if (to_stride == item_bytes && from_stride == 0) {
      fill_items(to, from, item_bytes, count);
    } else {
      with_item_size(item_bytes, [=](auto bytes) {
        for (int64_t i = 0; i < count; ++i) {
          std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
        }
      });
    }
  }
}

void copy_strided(KernelContext& context, Walker& walker, int64_t item_bytes, void* destination,
                  const void* source) {
  Axis columns = walker.take_innermost();
  if (columns.strides[0] == item_bytes && columns.strides[1] == item_bytes) {
    item_bytes *= columns.size;
    columns = walker.take_innermost();
  }
  const Axis rows = take_rows(walker, item_bytes);
  const bool transposes = rows.strides[1] == item_bytes && columns.strides[1] > item_bytes;
  const int64_t floats = rows.size * columns.size * item_bytes / 4;
  share_out(context, walker.count(), floats, [&](int64_t begin, int64_t end, size_t) {
    walker.walk(begin, end, [&](const Walker::Offsets& offsets) {
      auto* to = static_cast<std::byte*>(destination) + offsets[0];
      const auto* from = static_cast<const std::byte*>(source) + offsets[1];
      if (transposes) {
        transpose_plane(context.cpu, rows, columns, item_bytes, to, from);
      } else {
        copy_plane(rows, columns, item_bytes, to, from);
      }
    });
  });
}

void take_items(void* destination, const void* source, int64_t item_bytes,
                std::span<const int64_t> positions) {
  with_item_size(item_bytes, [=](auto bytes) {
    auto* to = static_cast<std::byte*>(destination);
    for (const int64_t position : positions) {
      std::memcpy(to, static_cast<const std::byte*>(source) + position * bytes, bytes);
      to += bytes;
    }
  });
}

void put_items(void* destination, const void* source, int64_t item_bytes,
               std::span<const int64_t> positions) {
  with_item_size(item_bytes, [=](auto bytes) {
    const auto* from = static_cast<const std::byte*>(source);
    for (const int64_t position : positions) {
      std::memcpy(static_cast<std::byte*>(destination) + position * bytes, from, bytes);
      from += bytes;
    }
  });
}

}  // namespace pith::runtime
