// The function table of the target that PITH_TARGET names.
#pragma once

#include "runtime_stub/simd/integer_row.h"
#include "runtime_stub/simd/products.h"
#include "runtime_stub/simd/quantization.h"
#include "runtime_stub/simd/rows.h"
#include "runtime_stub/simd/simd.h"
#include "runtime_stub/simd/transpose.h"
#include "runtime_stub/simd/widen.h"
#include "runtime_stub/simd/windows.h"
#include "runtime_stub/simd/winograd.h"

namespace pith::runtime::PITH_TARGET {

extern const Simd table;
// NOLINTNEXTLINE(misc-definitions-in-headers): one source includes this for each target.
constinit const Simd table{
    .activate = activate,
    .exp = unary<exponential>,
    .erf = unary<error_function>,
    .sqrt = unary<square_root>,
    .add = binary<plus>,
    .sub = binary<minus>,
    .mul = binary<times>,
    .div = binary<over>,
    .sum = sum,
    .hide = hide,
    .largest = largest,
    .softmax_terms = softmax_terms,
    .weigh_columns = weigh_columns,
    .log_of_sum = log_of_sum,
    .normalize = normalize,
    .rotate = rotate,
    .transpose = transpose,
    .bounds = bounds,
    .quantize = quantize,
    .dequantize = dequantize,
    .multiply_integer_row = multiply_integer_row,
    .multiply = multiply,
    .dots = dots,
    .blend = blend,
    .dot_stretches = dot_stretches,
    .widen = widen,
    .depthwise = depthwise,
    .find_depthwise_lines = find_depthwise_lines,
#if HWY_TARGET != HWY_SCALAR
    .small_groups = small_groups,
#endif
    .max_pool = max_pool,
    .average_pool = average_pool,
#if HWY_TARGET != HWY_SCALAR
    .spread_inputs = spread_inputs,
    .spread_weights = spread_weights,
    .collect_outputs = collect_outputs,
#endif
};

}  // namespace pith::runtime::PITH_TARGET
