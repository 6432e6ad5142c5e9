// What the attention operators of com.microsoft share.
#pragma once

#include <optional>

#include "converter/onnx/importers/terms.h"

namespace pith {

/// [batch, length, heads * width] -> [batch, length, heads, width]
Formula split_heads(const Formula& x, int64_t heads);

/// Between [batch, length, heads, width] and [batch, heads, length, width].
Formula swap_heads(const Formula& x);

/// The operands of the primitive `attention`, in float32, while an importer gathers them.
struct AttentionTerms {
  Formula key_count() const { return k.size(by_head ? 2 : 1); }
  void put_by_head();
  void add_to_scores(const Formula& term);

  /// As [batch, length, heads * width].
  Formula result() const;
  /// What the softmax takes, as [batch, heads, queries, keys], for a mask that is a float.
  Formula scores() const;

  /// By token.
  Formula q;
  /// These two by token too, unless `by_head`.
  Formula k;
  Formula v;
  bool by_head = false;
  std::optional<Formula> mask = {};
  bool causal = false;
  bool zero_masked_rows = false;
  /// 0 means one over the root of the width.
  float scale = 0;
  float softcap = 0;
};

/// The tables of a rotary embedding, which have a row for each position.
class RotaryTables {
 public:
  /// From the operand `cos` and the next. A `width` of 0 rotates as many pairs as a row has.
  RotaryTables(NodeImport& node, size_t cos, bool interleaved, int64_t width = 0);

  /// `positions` is [batch or 1, tokens], and x has the same axes with heads and a width.
  Formula rotate(const Formula& x, const Formula& positions, int64_t head_axis) const;

 private:
  Formula cos_;
  Formula sin_;
  bool interleaved_;
  int64_t width_;
};

void import_group_query_attention(NodeImport& node);

}  // namespace pith
