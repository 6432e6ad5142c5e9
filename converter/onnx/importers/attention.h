// Attention and rotary embedding, for the importers that share them.
#pragma once

#include <optional>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Queries, keys or values: [batch, heads, length, width], or by token with the middle two swapped.
struct Heads {
  Formula by_head() const { return by_token ? tensor.transpose({0, 2, 1, 3}) : tensor; }
  int64_t length_axis() const { return by_token ? 1 : 2; }
  Formula length() const { return tensor.size(length_axis()); }

  Formula tensor;
  bool by_token = false;
};

/// How the primitive `attention` turns the products of queries and keys into weights.
struct Scoring {
  std::optional<Formula> mask = {};
  float scale = 1;
  float softcap = 0;
  /// A causal mask aligns the last query with the last key.
  bool causal = false;
  bool zero_masked_rows = false;
  /// Whether a -Inf in an additive mask stands for a key that is not seen.
  bool mask_hides = false;
};

/// Returns the default scale, one over the root of the heads' width. Where that is open, or
/// `element` is not float32, it divides the queries instead and returns 1.
float default_scale(Formula& queries, ElementType element);

/// Emits the primitive, in float32. The result is laid out as the queries are.
Formula attend(const Heads& q, const Heads& k, const Heads& v, const Scoring& scoring);

/// Rotates the first `width` elements along the last of x's four axes, or with 0 all of them.
/// `cos` and `sin` have an entry for each pair there, and otherwise broadcast to x.
Formula rotated(const Formula& x, const Formula& cos, const Formula& sin, bool interleaved,
                int64_t width);

}  // namespace pith
