// What the attention operators of com.microsoft share.
#pragma once

#include <utility>

#include "converter/onnx/importers/attention.h"

namespace pith {

/// [batch, length, heads * width] -> [batch, length, heads, width]
Formula split_heads(const Formula& x, int64_t heads);

/// Converts between [batch, length, heads, width] and [batch, heads, length, width].
Formula swap_heads(const Formula& x);

/// The operands of the primitive `attention`, in float32, while an importer gathers them. Here a
/// scale of 0 means one over the root of the width.
struct AttentionTerms : Scoring {
  AttentionTerms(Formula q, Formula k, Formula v, bool by_head = false)
      : q(std::move(q)), k(std::move(k)), v(std::move(v)), by_head(by_head) {}

  Formula key_count() const { return k.size(by_head ? 2 : 1); }
  void put_by_head();
  void add_to_scores(const Formula& term);

  /// Returns the result as [batch, length, heads * width].
  Formula result() const;
  /// Returns what the softmax takes, as [batch, heads, queries, keys], for a mask that is a float.
  Formula scores() const;

  /// The queries are by token.
  Formula q;
  /// Keys and values are by token too, unless `by_head`.
  Formula k;
  Formula v;
  bool by_head;
};

void import_group_query_attention(NodeImport& node);
void import_sparse_attention(NodeImport& node);

}  // namespace pith
