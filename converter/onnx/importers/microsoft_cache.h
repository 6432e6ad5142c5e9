// The KV cache of GroupQueryAttention: where a token's row lies in it, and how a row is stored.
//
// The cache may be longer than what it holds, and each batch entry holds its own number of tokens.
// So every view of it is a gather from the past rows, the new rows and a row of zeros. Whatever
// lies in the past's unused rows is never read.
#pragma once

#include <optional>

#include "converter/onnx/importers/terms.h"

namespace pith {

/// Which position of its sequence each row holds. Counts and positions are [batch, 1].
class CacheLayout {
 public:
  /// Some consecutive rows.
  struct Span {
    Formula first_position;
    Formula count;
  };

  /// What one run does to the cache.
  struct Update {
    /// The tokens that it holds before, and those that are added.
    Formula held;
    Formula added;
    /// These two are sizes: the rows of the past, and those of the new keys with their padding.
    Formula past_rows;
    Formula new_rows;
  };

  /// Keeps every token, and grows to `total` rows if it has fewer.
  static CacheLayout whole(const Update& update, const Formula& total);
  /// Keeps at least the last `window` tokens, and grows to that many rows if it has fewer.
  static CacheLayout sliding(const Update& update, int64_t window);

  /// The rows that the run's queries may need, and those that it hands on.
  const Span& attended() const { return attended_; }
  const Span& present() const { return present_; }

  /// The rows of a span. All three tensors are [batch, heads, rows, width].
  Formula rows(const Span& span, const Formula& past, const Formula& added) const;

 private:
  CacheLayout(Update update, Span attended, Span present);

  Update update_;
  /// It starts where the past does.
  Span attended_;
  Span present_;
};

/// How the keys or the values are stored: as floats, or quantized with a scale.
class CacheCoding {
 public:
  CacheCoding(NodeImport& node, ElementType stored, std::string_view kind, size_t scale_operand);

  /// From and to float32, as [batch, heads, rows, width].
  Formula encode(const Formula& rows) const;
  Formula decode(const Formula& rows) const;

 private:
  ElementType stored_;
  std::optional<Formula> scale_;
  bool packs_pairs_ = false;
};

}  // namespace pith
