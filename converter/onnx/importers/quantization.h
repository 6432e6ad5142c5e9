// Reading quantized operands, for ONNX's own operators and for those of com.microsoft.
//
// A quantized operator is its float namesake between `dequantize` and `quantize`. Constants keep
// their integers through that (see ir/quantization.h), and rules bring back integer arithmetic.
#pragma once

#include <optional>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Returns float32. Parameters that are vectors lie along `axis`; those of a higher rank broadcast.
Formula dequantized(const Formula& x, const Formula& scale,
                    const std::optional<Formula>& zero_point, int64_t axis = -1);

/// Dequantizes the operand at `index`, which its scale and its optional zero point follow.
Formula dequantized_input(NodeImport& node, size_t index, int64_t axis = -1);

/// Quantizes with the operand at `scale` and the zero point after it, whose type is the result's.
/// Without a zero point, the result is of the type `fallback`.
void set_quantized_output(NodeImport& node, const Formula& y, size_t scale, ElementType fallback);

/// DynamicQuantizeLinear's results.
struct DynamicQuantization {
  explicit DynamicQuantization(const Formula& x);

  Formula integers = 0;
  Formula scale = 0;
  Formula zero_point = 0;
};

/// Returns the float result of a QLinearConv on an input that has been dequantized.
Formula quantized_convolution(NodeImport& node, const Formula& x);

void import_quantize_linear(NodeImport& node);
void import_dequantize_linear(NodeImport& node);

}  // namespace pith
