// Which operators can make some rows of their result from some rows of their operands, and how.
//
// Rows lie along axis 1: the lines of an image, or the steps of a sequence. Such an operator also
// makes each image of the batch, along axis 0, from that image alone.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime_stub/kernels/work.h"

namespace pith::runtime {

struct RowAccess {
  /// The most operands of such a call.
  static constexpr size_t most_operands = 8;

  /// The call's shapes must be known.
  static std::optional<RowAccess> find(Op op, const KernelCall& call);

  /// The other operands are read whole.
  bool reads_rows(size_t operand) const { return (row_operands >> operand & 1) != 0; }
  /// Whether an operand's axis 0 is the batch, or is broadcast against it.
  bool reads_images(size_t operand) const {
    return ((row_operands | image_operands) >> operand & 1) != 0;
  }
  /// Returns the rows of an operand that these rows of the result need.
  Interval source_rows(size_t operand, Interval rows) const;
  /// Returns the pad before a window's source rows that makes these rows of the result.
  int64_t leading_pad(Interval rows) const;

  uint32_t row_operands = 1;
  uint32_t image_operands = 0;
  /// The kernel wastes work unless it gets a multiple of `grain` rows, and at least `least_rows`.
  int64_t grain = 1;
  int64_t least_rows = 1;

  // How a window slides down operand 0.

  bool has_window = false;
  bool transposed = false;
  int64_t input_rows = 0;
  int64_t stride = 1;
  int64_t extent = 1;
  /// These are laid out as the attribute is, whichever way the node gives its padding.
  InlineVector<int64_t, 2 * limits::rank> pads = {};
};

}  // namespace pith::runtime
