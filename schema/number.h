// Reads and writes one element of any type, at any alignment, alike on every processor.
#pragma once

#include <cstdint>

#include "schema/element_type.h"

namespace pith {

/// What a float of 8 bits or fewer makes of a magnitude beyond its largest. Wider ones ignore it.
enum class Overflow : uint8_t { saturate, infinity_or_nan };

/// Is exact, except for 64-bit integers beyond 2^53.
double load_real(ElementType type, const void* element);

/// Takes integers and booleans. A u64 keeps its bits.
int64_t load_integer(ElementType type, const void* element);

/// Takes real types, and rounds once, to nearest, ties to even.
void store_real(ElementType type, double value, void* element,
                Overflow overflow = Overflow::saturate);

/// Takes integers, which keep the low bits, and booleans, which test for zero.
void store_integer(ElementType type, int64_t value, void* element);

}  // namespace pith
