// The operands of attention, and the steps that its two methods share.
//
// The queries of all the heads that share keys and values go through them together, so those are
// never repeated. Neither method stores the whole matrix of scores.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "runtime_stub/kernels/gemm/matrix.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {

struct Attention {
  /// The score of a key that a query does not see.
  static constexpr float hidden = -std::numeric_limits<float>::infinity();

  struct Query {
    int64_t batch;
    int64_t head;
    int64_t token;
  };

  /// Where an operand or the result has its tokens.
  enum class Layout : uint8_t { by_head, by_token, cached };

  /// A tensor seen as [batch, heads, length, width].
  struct Heads {
    Heads(const Tensor& tensor, Layout layout);

    int64_t count() const { return sizes[1]; }
    int64_t length() const { return sizes[2]; }
    int64_t width() const { return sizes[3]; }
    /// Takes a head that is numbered through the batch.
    Query find(int64_t head, int64_t token) const {
      return {head / count(), head % count(), token};
    }
    int64_t index(const Query& at) const {
      return at.batch * steps[0] + at.head * steps[1] + (skipped + at.token) * steps[2];
    }
    /// Needs float32 elements.
    Matrix matrix(int64_t head) const {
      return {tensor.as<float>() + index(find(head, 0)), length(), width(), steps[2], 1};
    }
    /// The tokens must be stored.
    CacheEntries entries(int64_t head, Interval tokens) const;
    /// Copies a row as floats, whatever its type.
    void read(CpuFeatures cpu, const Query& at, float* row) const;

    const Tensor& tensor;
    Layout layout;
    Shape sizes;
    Shape steps;
    /// The tokens of the tensor that come before the first one here.
    int64_t skipped = 0;
    /// Any token from here on is a sink's, which is all zeros.
    int64_t stored_length = INT64_MAX;
  };

  /// An operand that broadcasts against the scores. It may be absent.
  struct Mask {
    explicit Mask(const Tensor* tensor);

    template <class T>
    const T* find(const Query& at, int64_t key) const {
      return tensor->as<const T>() + at.batch * steps[0] + at.head * steps[1] +
             at.token * steps[2] + (skipped + key) * steps[3];
    }
    bool differs(size_t axis) const { return tensor != nullptr && steps[axis] != 0; }

    const Tensor* tensor;
    Shape steps;
    /// The columns that belong to keys which a cache has dropped.
    int64_t skipped = 0;
  };

  /// The keys whose scores the masks leave as they are, where they lower all others.
  struct Span {
    Interval keys;
    /// The most that they add to another key's score, if there is any such key.
    std::optional<float> highest_term = {};
  };

  explicit Attention(const KernelCall& call);

  /// Finds some of the queries of a head of keys, which go token by token, and scales them.
  void load_queries(int64_t key_head, Interval some, Query* places, float* vectors) const;
  int64_t visible_keys(const Query& query) const;
  /// Returns nothing if the masks do more than that, or leave no key. It ignores `causal`.
  std::optional<Span> span_of(const Query& query) const;
  /// Applies the softcap, if there is one.
  void cap(float* scores, int64_t count) const;
  /// Takes `mask` and `keep` in their order. `add` applies a mask of floats, and `replace` puts a
  /// score wherever flags have some truth.
  void apply_masks(FunctionRef<void()> add,
                   FunctionRef<void(const Mask& flags, bool truth, float score)> replace) const;
  /// Adds a mask of floats to scores, for which its terms are `step` apart.
  void add_terms(const float* terms, int64_t step, float* scores, int64_t count) const;
  /// Takes the weighted sum of the values, and that of the weights, which is 0 if all are masked.
  /// It overwrites the former.
  void store_result(const Query& query, float* weighted, float sum) const;
  bool has_halves() const { return q.tensor.element == ElementType::f16; }
  /// Returns how many items of this many queries are worth handing to a thread.
  int64_t grain_for(int64_t count) const;

  const KernelContext& context;
  Heads q;
  Heads k;
  Heads v;
  Heads y;
  Mask mask;
  Mask keep;
  float fill;
  bool keep_inverted;
  bool fills_first;
  float scale;
  float softcap;
  bool causal;
  bool zero_masked_rows;
  bool zero_nan_weights;
  bool mask_hides;
  /// How many heads of keys the whole batch has.
  int64_t key_heads;
  /// How many heads of queries share one of keys, and how many queries that makes.
  int64_t sharing;
  int64_t queries;
};

/// Gives each query a row of scores, which suits a few queries, as in decoding.
Status attend_by_rows(const Attention& attention, KernelContext& context);
Status attend_by_columns(const Attention& attention, KernelContext& context);

}  // namespace pith::runtime
