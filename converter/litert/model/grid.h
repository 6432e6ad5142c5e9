// Grids as LiteRT's tensors carry them, and as its kernels prescribe them.
#pragma once

#include "converter/litert/model/model.h"
#include "optimizer/ir/grid.h"

namespace pith::litert {

/// Takes a tensor's first scale. Without one, its bytes stand for themselves.
Grid tensor_grid(const Tensor& bytes);

/// Returns the parameters for a tensor of i8 or u8.
Scales scales_of(Grid grid, ElementType bytes);

/// The only grids on which LiteRT's kernels give the results of LOGISTIC and SOFTMAX, and of TANH.
inline constexpr Grid unit_grid = {1.0F / 256, -128};
inline constexpr Grid tanh_grid = {1.0F / 128, 0};

/// Whether a result that is rounded to `first` on its way to `last` stays within a step of that.
inline bool is_fine_enough(Grid first, Grid last) { return first.scale <= 2 * last.scale; }

}  // namespace pith::litert
