// Integers of fewer than 8 bits take a byte each in a constant, but share bytes in a file. These
// fill from the low end, with no gaps between rows.
#pragma once

#include <cstddef>

#include "optimizer/ir/constant.h"

namespace pith::litert {

/// Returns how many bytes a file takes for so many elements.
size_t packed_bytes(ElementType element, int64_t count);

/// Returns a constant with the bytes that a file holds for this one. It copies nothing.
Constant packed(const Constant& constant);

/// Returns the elements that a vector of bytes holds in that way. They must be narrower than bytes.
Constant unpacked(const Constant& bytes, ElementType element, const Shape& shape);

}  // namespace pith::litert
