// The integers behind a weight tensor, rearranged as LiteRT's operators want them. Nothing here
// changes a value or copies the weights.
#pragma once

#include <optional>

#include "converter/litert/model/model.h"
#include "optimizer/ir/quantization.h"

namespace pith::litert {

/// Whether the integers have 4 bits or fewer.
bool has_nibbles(const Quantization& quantization);

/// Returns the axis along which a DEQUANTIZE can take the parameters, if there is one.
std::optional<size_t> scaled_axis(const Quantization& quantization);

Scales scales_along(size_t axis, const Quantization& quantization);

/// Whether the constant stands for integers that XNNPACK cannot widen as it loads a model, and is
/// large enough to be kept so all the same.
bool is_packed(const Constant& floats);

/// Adds a number to integers of at most 8 bits, and gives them another such type.
Constant shifted(const Constant& integers, int shift, ElementType to);

/// Makes the integers signed, and drops zero points that are then all 0.
Quantization centred(Quantization quantization);

/// Returns it as a matrix with a row for each entry of axis 0, if each block is a run within a row.
std::optional<Quantization> as_rows(const Quantization& quantization);

/// Lengthens an axis with zeros.
Constant padded(const Constant& constant, size_t axis, int64_t size);

/// Returns integers as floats that are still stored as those.
Constant as_steps(const Constant& integers);

/// Whether the constant is `as_steps` of a matrix that EMBEDDING_LOOKUP takes rows of.
bool is_lookup_table(const Constant& floats);

/// Whether a FULLY_CONNECTED that rounds its input to bytes has such a matrix's shape and blocks.
bool fits_nibble_kernel(const Quantization& rows);

/// Whether that kernel may be used on these weights, and reads them as they are.
bool is_for_nibble_kernel(const Constant& floats);

}  // namespace pith::litert
