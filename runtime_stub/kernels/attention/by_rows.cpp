// Attention for a few queries, as in decoding. It reads keys and values of any type where they lie,
// each once for all the queries that share it.
#include <algorithm>

#include "runtime_stub/kernels/attention/attention.h"

namespace pith::runtime {
namespace {

using Query = Attention::Query;

/// Does all the queries of one head of keys.
class QueryRows {
 public:
  static int64_t scratch_floats(const Attention& attention) {
    return attention.queries * (attention.k.length() + 1 + attention.v.width() +
                                std::max(attention.q.width(), attention.v.width()));
  }

  QueryRows(const Attention& attention, int64_t key_head, Query* places, float* scratch)
      : attention_(attention),
        cpu_(attention.context.cpu),
        key_head_(key_head),
        count_(attention.queries),
        length_(attention.k.length()),
        places_(places),
        results_(scratch),
        vectors_(results_ + count_ * attention.v.width()),
        scores_(vectors_ + count_ * std::max(attention.q.width(), attention.v.width())),
        sums_(scores_ + count_ * length_) {}

  void attend() const {
    attention_.load_queries(key_head_, {0, count_}, places_, vectors_);
    const int64_t visible = attention_.visible_keys(places_[count_ - 1]);
    const int64_t stored = std::min(visible, attention_.k.stored_length);
    rotate_like(attention_.k, vectors_);
    for_each_chunk(stored, [&](Interval keys) {
      simd::score_keys[cpu_](attention_.k.entries(key_head_, keys), vectors_, scores_ + keys.first,
                             count_, length_);
    });
    for (int64_t i = 0; i < count_; ++i) {
      float* const scores = scores_ + i * length_;
      std::fill(scores + stored, scores + visible, 0.0F);
      sums_[i] = weigh(places_[i], scores, visible);
    }
    sum_values(stored);
    rotate_like(attention_.v, results_);
    for (int64_t i = 0; i < count_; ++i) {
      attention_.store_result(places_[i], results_ + i * attention_.v.width(), sums_[i]);
    }
  }

 private:
  /// A chunk stays in the cache while several tiles of queries read it.
  static void for_each_chunk(int64_t length, FunctionRef<void(Interval)> visit) {
    constexpr int64_t chunk = 256;
    for (int64_t first = 0; first < length; first += chunk) {
      visit({first, std::min(first + chunk, length)});
    }
  }

  /// Entries of 8 bits are rotated, and it costs less to rotate what meets them than to undo that.
  void rotate_like(const Attention::Heads& heads, float* rows) const {
    for (int64_t i = 0; heads.tensor.element == ElementType::i8 && i < count_; ++i) {
      simd::hadamard[cpu_](rows + i * heads.width(), rows + i * heads.width(), heads.width());
    }
  }

  /// Turns a query's scores into weights, and returns their sum.
  float weigh(const Query& query, float* scores, int64_t length) const {
    const int64_t count = attention_.visible_keys(query);
    std::fill(scores + count, scores + length, 0.0F);
    attention_.cap(scores, count);
    const auto add = [&] {
      attention_.add_terms(attention_.mask.find<float>(query, 0), attention_.mask.steps[3], scores,
                           count);
    };
    attention_.apply_masks(add, [&](const Attention::Mask& mask, bool truth, float score) {
      const uint8_t* flags = mask.find<uint8_t>(query, 0);
      if (mask.steps[3] != 0) {
        simd::fill_where[cpu_](flags, truth, score, scores, count);
      } else if ((*flags != 0) == truth) {
        std::fill_n(scores, count, score);
      }
    });
    const float largest = simd::largest[cpu_](scores, count);
    return simd::softmax_terms[cpu_](scores, largest == Attention::hidden ? 0 : largest, scores,
                                     count);
  }

  /// Each chunk is summed by itself first, so that the results do not drift.
  void sum_values(int64_t length) const {
    const int64_t floats = count_ * attention_.v.width();
    std::fill_n(results_, floats, 0.0F);
    for_each_chunk(length, [&](Interval keys) {
      std::fill_n(vectors_, floats, 0.0F);
      simd::weigh_values[cpu_](attention_.v.entries(key_head_, keys), scores_ + keys.first,
                               vectors_, count_, length_);
      simd::add[cpu_](results_, 1, vectors_, 1, results_, floats);
    });
  }

  const Attention& attention_;
  CpuFeatures cpu_;
  int64_t key_head_;
  int64_t count_;
  int64_t length_;
  Query* places_;
  float* results_;
  /// This holds the queries, and later a chunk's share of their results.
  float* vectors_;
  float* scores_;
  float* sums_;
};

}  // namespace

Status attend_by_rows(const Attention& attention, KernelContext& context) {
  PerWorker<Query> places;
  PerWorker<float> scratch;
  if (!places.allocate(context, attention.queries) ||
      !scratch.allocate(context, QueryRows::scratch_floats(attention))) {
    return Status::out_of_memory();
  }
  const auto task = [&](int64_t head, int64_t end, size_t worker) {
    for (; head < end; ++head) QueryRows(attention, head, places[worker], scratch[worker]).attend();
  };
  context.parallel_for(attention.key_heads, attention.grain_for(attention.queries), task);
  return {};
}

}  // namespace pith::runtime
