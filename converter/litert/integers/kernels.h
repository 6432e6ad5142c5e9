// What LiteRT's kernels on bytes ask of their tensors' grids.
#pragma once

#include <optional>
#include <vector>

#include "converter/litert/model/grid.h"

namespace pith::litert {

enum class ByteKernel : uint8_t {
  none,
  /// It reads bytes on any grid, and its result is a shape or an index.
  observes,
  /// It picks elements, and all tensors share a grid. Rounding may come before it or after.
  picks,
  /// It picks between an element and fixed bounds.
  clamps,
  /// It averages elements, and all tensors share a grid.
  blends,
  /// Each tensor has a grid of its own.
  rescales,
  /// It has weights and a bias, and its operand and its result each have a grid of their own.
  multiplies,
  /// Its result has the `forced_grid`.
  squashes,
};

/// `bytes` is i8 or u8.
ByteKernel byte_kernel(Builtin builtin, ElementType bytes);

/// Returns the positions of the operands that a kernel reads as bytes on a grid.
std::vector<size_t> data_operands(const Operator& op);

Grid forced_grid(Builtin builtin);

/// Returns for each float tensor the grid to which it may be rounded at no cost, because all of its
/// readers end by rounding it so.
std::vector<std::optional<Grid>> target_grids(const Subgraph& graph);

}  // namespace pith::litert
