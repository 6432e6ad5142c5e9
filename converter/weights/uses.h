// Which uses of a constant can read it in the file's encodings.
#pragma once

#include "optimizer/ir/graph.h"

namespace pith {

/// Whether the operand is a constant that its kernel wants in panels.
bool wants_panels(const Node& node, size_t operand);

/// Whether the operand is wanted in panels, or is a table of which gather takes rows.
bool accepts_panels(const Node& node, size_t operand);

/// Whether the node is a dense whose source lets it round its input to 8 bits.
bool may_round_inputs(const Node& node);

/// Where a quantized constant cannot be read as integer panels, puts a `dequantize` before the
/// reader, so that the file still holds the integers. Folding would undo this. A small constant
/// becomes plain floats instead.
void dequantize_for_plain_readers(Module& module);

}  // namespace pith
