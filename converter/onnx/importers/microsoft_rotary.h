// The rotary embeddings of com.microsoft.
#pragma once

#include "converter/onnx/importers/operands.h"

namespace pith {

/// The tables of a rotary embedding, which have a row for each position.
class RotaryTables {
 public:
  /// Reads the operand `cos` and the next. A `width` of 0 rotates as many pairs as a row has.
  RotaryTables(NodeImport& node, size_t cos, bool interleaved, int64_t width = 0);

  /// `positions` is [batch or 1, tokens], and x has the same axes with heads and a width.
  Formula rotate(const Formula& x, const Formula& positions, int64_t head_axis) const;
  /// Rotates with the caller's way to pick each token's pairs from a table.
  Formula rotate(const Formula& x, FunctionRef<Formula(const Formula& table)> pick,
                 int64_t head_axis) const;

  int64_t pairs() const { return width_ / 2; }

 private:
  Formula cos_;
  Formula sin_;
  bool interleaved_;
  int64_t width_;
};

void import_microsoft_rotary_embedding(NodeImport& node);
void import_multimodal_rotary_embedding(NodeImport& node);

}  // namespace pith
