// Copies elements of any type between strided places. Every size and stride here is in bytes.
#pragma once

#include <cstdint>

#include "runtime_stub/kernels/walker.h"

namespace pith::runtime {

/// The walker's first strides are the destination's, and its second the source's.
void copy_strided(KernelContext& context, Walker& walker, int64_t item_bytes, void* destination,
                  const void* source);

/// Copies `rows` by `columns` items, with strides as in `copy_strided`.
void copy_plane(const Walker::Axis& rows, const Walker::Axis& columns, int64_t item_bytes,
                void* destination, const void* source);

/// Writes one item `count` times.
void fill_items(void* destination, const void* item, int64_t item_bytes, int64_t count);

/// destination[i] = source[positions[i]]
void take_items(void* destination, const void* source, int64_t item_bytes,
                std::span<const int64_t> positions);

/// destination[positions[i]] = source[i], in order.
void put_items(void* destination, const void* source, int64_t item_bytes,
               std::span<const int64_t> positions);

}  // namespace pith::runtime
