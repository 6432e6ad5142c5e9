// Attention for many queries, as in an encoder or over a prompt.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runtime_stub/kernels/attention/attention.h"

namespace pith::runtime {
namespace {

using Mask = Attention::Mask;
using Query = Attention::Query;

/// Returns a bit for each of up to 32 flags that are `step` apart, which is 0 or 1.
uint32_t bits_of(const uint8_t* flags, int64_t step, int64_t count) {
  if (step == 0) return *flags != 0 ? UINT32_MAX : 0;
  constexpr uint64_t low_bits = 0x7f7f'7f7f'7f7f'7f7f;
  uint32_t bits = 0;
  int64_t i = 0;
  for (uint64_t eight = 0; i + 8 <= count; i += 8) {
    std::memcpy(&eight, flags + i, sizeof eight);
    // Each byte that is not zero gets its top bit, and the product moves those eight together.
    const uint64_t tops = (((eight & low_bits) + low_bits) | eight) & ~low_bits;
    bits |= static_cast<uint32_t>(tops * 0x0002'0408'1020'4081 >> 56) << i;
  }
  for (; i < count; ++i) bits |= static_cast<uint32_t>(flags[i] != 0) << i;
  return bits;
}

/// Returns the largest magnitude, or NaN. The rows must be dense.
float magnitude_of(CpuFeatures cpu, const Matrix& matrix) {
  const bool is_dense = matrix.row_step == matrix.columns;
  const int64_t length = is_dense ? matrix.rows * matrix.columns : matrix.columns;
  float most = 0;
  for (int64_t row = 0; length > 0 && row < (is_dense ? 1 : matrix.rows); ++row) {
    const auto [least, greatest] = simd::bounds[cpu](matrix.row(row), length);
    if (std::isnan(least)) return least;
    most = std::max({most, -least, greatest});
  }
  return most;
}

/// One head's keys, and its values transposed, as floats.
struct Head {
  /// Returns the largest magnitude among the keys, or NaN unless keys and values are all finite.
  float key_bound(CpuFeatures cpu) {
    if (!bound) bound = magnitude_of(cpu, keys) + 0 * magnitude_of(cpu, values);
    return *bound;
  }

  int64_t index = -1;
  Matrix keys = {};
  Matrix values = {};
  std::optional<float> bound = {};
};

/// Each query of a block has a column, so a vector holds several queries' scores for one key. The
/// softmax then needs no sums across lanes, and the queries and the weights are the GEMMs'
/// panels. Keys come a few at a time, as in FlashAttention.
class QueryBlock {
 public:
  static constexpr int64_t most_queries = 64;
  static constexpr int64_t most_keys = 96;

  /// Half floats are chosen to save memory too, so their blocks stay small beside the tensors.
  static int64_t queries_at_once(const Attention& attention) {
    const int64_t quarter = panel_count(attention.k.length() / 4) * panel_rows;
    return attention.has_halves() ? std::clamp(quarter, panel_rows, most_queries) : most_queries;
  }
  static int64_t keys_at_once(const Attention& attention) {
    return std::min(attention.k.length(), most_keys);
  }

  static int64_t scratch_floats(const Attention& attention) {
    const int64_t queries =
        std::min(panel_count(attention.queries) * panel_rows, queries_at_once(attention));
    const int64_t keys = keys_at_once(attention);
    const int64_t width = std::max({attention.q.width(), attention.v.width(), keys});
    return queries * (attention.q.width() + attention.v.width() + keys + width);
  }

  QueryBlock(const Attention& attention, int64_t key_head, Interval queries, float* scratch)
      : attention_(attention),
        cpu_(attention.context.cpu),
        count_(queries.size()),
        columns_(panel_count(count_) * panel_rows),
        queries_(scratch),
        results_(queries_ + columns_ * attention.q.width()),
        scores_(results_ + columns_ * attention.v.width()),
        by_query_(scores_ + columns_ * keys_at_once(attention)) {
    const int64_t width = attention.q.width();
    attention.load_queries(key_head, queries, places_.data(), by_query_);
    Matrix::row_major(by_query_, count_, width).pack(attention.context, queries_);
    std::fill_n(results_, columns_ * attention.v.width(), 0.0F);
    largest_.fill(Attention::hidden);
    sums_.fill(0);
  }

  void attend(Head& head) {
    const Matrix& values = head.values;
    const int64_t width = values.rows;
    const bool applies_masks = !find_spans(head);
    Interval any = {INT64_MAX, 0};
    Interval all = {0, INT64_MAX};
    for (int64_t i = 0; i < count_; ++i) {
      Interval& span = spans_[i];
      if (applies_masks) span = {0, INT64_MAX};
      span.last = std::min(span.last, attention_.visible_keys(places_[i]));
      any = {std::min(any.first, span.first), std::max(any.last, span.last)};
      all = {std::max(all.first, span.first), std::min(all.last, span.last)};
    }
    const int64_t step = even_share(any.size(), most_keys);
    for (int64_t first = any.first; first < any.last; first += step) {
      const Interval some{first, std::min(first + step, any.last)};
      find_scores(head.keys, some, applies_masks);
      if (some.first < all.first || some.last > all.last) hide_outside_spans(some);
      simd::online_softmax[cpu_]({columns_, largest_.data(), sums_.data(), results_, width},
                                 scores_, some.size(), by_query_);
      // These keys are summed by themselves first, so that the results do not drift.
      multiply(values.slice_columns(some), by_query_, results_, /*resumes=*/true);
    }
    simd::transpose[cpu_](results_, columns_, by_query_, width, width, columns_);
    for (int64_t i = 0; i < count_; ++i) {
      attention_.store_result(places_[i], by_query_ + i * width, sums_[i]);
    }
  }

 private:
  static constexpr int64_t word_bits = 32;

  /// Returns whether the masks come to no more than hiding what lies outside `spans_`. Lowering a
  /// score hides it only if its weight then rounds to 0, and if that 0 meets no NaN or infinity.
  bool find_spans(Head& head) {
    const bool differs_by_head = attention_.mask.differs(1) || attention_.keep.differs(1);
    const bool differs_by_token = attention_.mask.differs(2) || attention_.keep.differs(2);
    std::optional<float> highest_term;
    for (int64_t i = 0; i < count_; ++i) {
      const bool is_new = i == 0 || differs_by_head ||
                          (differs_by_token && places_[i].token != places_[i - 1].token);
      if (!is_new) {
        spans_[i] = spans_[i - 1];
        continue;
      }
      const std::optional<Attention::Span> span = attention_.span_of(places_[i]);
      if (!span || span->keys.first >= attention_.visible_keys(places_[i])) return false;
      spans_[i] = span->keys;
      highest_term = std::max(highest_term, span->highest_term);
    }
    if (!highest_term) return true;
    const int64_t width = attention_.q.width();
    const float score_bound = magnitude_of(cpu_, Matrix::row_major(by_query_, count_, width)) *
                              head.key_bound(cpu_) * static_cast<float>(width);
    constexpr float vanishing = 128;
    return 2 * score_bound + vanishing < -*highest_term;
  }

  /// Multiplies a plain matrix by panels that have a row for each query.
  void multiply(const Matrix& left, const float* right, float* result, bool resumes) const {
    std::array<const float*, most_keys> inputs;
    std::array<int64_t, most_keys> outputs;
    const KRange<float> k_range{inputs.data(), 0, left.columns, right};
    for (int64_t first = 0; first < left.rows; first += most_keys) {
      const int64_t rows = std::min(left.rows - first, most_keys);
      for (int64_t i = 0; i < rows; ++i) {
        inputs[i] = left.row(first + i);
        outputs[i] = (first + i) * columns_;
      }
      simd::gemm[cpu_]({.k_ranges = &k_range,
                        .k_range_count = 1,
                        .rows = rows,
                        .panel_step = left.columns * panel_rows,
                        .last_channel = columns_,
                        .outputs = outputs.data(),
                        .epilogue = {result},
                        .resumes = resumes});
    }
  }

  void find_scores(const Matrix& keys, Interval some, bool applies_masks) const {
    if (applies_masks && is_all_filled(some)) {
      std::fill_n(scores_, some.size() * columns_, attention_.fill);
      return;
    }
    multiply(keys.slice(some), queries_, scores_, /*resumes=*/false);
    attention_.cap(scores_, some.size() * columns_);
    if (!applies_masks) return;
    attention_.apply_masks(
        [&] { add_mask(some); },
        [&](const Mask& mask, bool truth, float score) { replace(some, mask, truth, score); });
  }

  /// Whether the filling has the last word on every score, as in half of a causal mask.
  bool is_all_filled(Interval keys) const {
    const Mask& keep = attention_.keep;
    if (keep.tensor == nullptr || attention_.fills_first) return false;
    const auto length = static_cast<size_t>(keep.steps[3] != 0 ? keys.size() : 1);
    static constexpr std::array<uint8_t, most_keys> none = {};
    return std::ranges::all_of(std::span(places_).first(count_), [&](const Query& query) {
      const uint8_t* flags = keep.find<uint8_t>(query, keys.first);
      return attention_.keep_inverted ? std::memchr(flags, 0, length) == nullptr
                                      : std::memcmp(flags, none.data(), length) == 0;
    });
  }

  void add_mask(Interval keys) const {
    const Mask& mask = attention_.mask;
    const int64_t length = keys.size();
    if (mask.steps[2] == 0 && (mask.steps[1] == 0 || attention_.sharing == 1)) {
      for (int64_t i = 0; i < length; ++i) {
        attention_.add_terms(mask.find<float>(places_[0], keys.first + i), 0,
                             scores_ + i * columns_, columns_);
      }
      return;
    }
    // The mask has a row for each query, so the scores are turned to meet it.
    simd::transpose[cpu_](scores_, columns_, by_query_, length, length, columns_);
    for (int64_t i = 0; i < count_; ++i) {
      attention_.add_terms(mask.find<float>(places_[i], keys.first), mask.steps[3],
                           by_query_ + i * length, length);
    }
    simd::transpose[cpu_](by_query_, length, scores_, columns_, columns_, length);
  }

  /// Puts `score` wherever `bits_for` a query and up to 32 keys has a bit. Each query's word has a
  /// lane, as its scores do.
  void fill(Interval keys, float score, const auto& bits_for) const {
    alignas(64) std::array<uint32_t, most_queries> words = {};
    for (int64_t key = keys.first; key < keys.last; key += word_bits) {
      const Interval some = {key, std::min(key + word_bits, keys.last)};
      for (int64_t i = 0; i < count_; ++i) words[i] = bits_for(i, some);
      simd::fill_by_bits[cpu_](words.data(), score, scores_ + (key - keys.first) * columns_,
                               some.size(), columns_);
    }
  }

  void replace(Interval keys, const Mask& mask, bool truth, float score) const {
    const int64_t step = mask.steps[3];
    fill(keys, score, [&](int64_t query, Interval some) {
      const uint8_t* flags = mask.find<uint8_t>(places_[query], some.first);
      if (some.last + most_keys <= attention_.k.length()) {
        __builtin_prefetch(flags + most_keys * step);
      }
      const uint32_t bits = bits_of(flags, step, some.size());
      return truth ? bits : ~bits;
    });
  }

  void hide_outside_spans(Interval keys) const {
    fill(keys, Attention::hidden, [&](int64_t query, Interval some) {
      const auto before = [&](int64_t key) {
        return (uint64_t{1} << std::clamp<int64_t>(key - some.first, 0, word_bits)) - 1;
      };
      return static_cast<uint32_t>(before(spans_[query].first) | ~before(spans_[query].last));
    });
  }

  const Attention& attention_;
  CpuFeatures cpu_;
  int64_t count_;
  int64_t columns_;
  /// These are in panels.
  float* queries_;
  // These two have a column for each query.
  float* results_;
  float* scores_;
  /// This has room for any of them with a row for each query.
  float* by_query_;
  std::array<Query, most_queries> places_;
  /// Each query sees no key outside these.
  std::array<Interval, most_queries> spans_;
  alignas(64) std::array<float, most_queries> largest_;
  alignas(64) std::array<float, most_queries> sums_;
};

/// Keeps each worker's latest head: its transposed values, and its keys if those are narrow or
/// worth making dense. Rows that lie between those of other heads use only some sets of a cache,
/// and so do not stay there from one block of queries to the next.
class HeadCopies {
 public:
  HeadCopies(const Attention& attention, int64_t blocks)
      : attention_(attention),
        length_(attention.k.length()),
        value_step_((panel_count(length_) | 1) * panel_rows),
        copies_keys_(!is_plain(attention.k) ||
                     (blocks > 2 && attention.k.steps[2] > attention.k.width())) {}

  [[nodiscard]] bool allocate(KernelContext& context) {
    if (!keys_.allocate(context, copies_keys_ ? length_ * attention_.k.width() : 0) ||
        !values_.allocate(context, attention_.v.width() * value_step_) ||
        !widened_.allocate(context,
                           is_plain(attention_.v) ? 0 : panel_rows * attention_.v.width()) ||
        !held_.allocate(context, 1)) {
      return false;
    }
    if (context.only_measures) return true;
    for (size_t worker = 0; worker < context.workers(); ++worker) *held_[worker] = {};
    return true;
  }

  Head& find(int64_t head, size_t worker) const {
    const Attention::Heads& k = attention_.k;
    Head& held = *held_[worker];
    if (held.index == head) return held;
    if (copies_keys_) read_rows(k, head, {0, length_}, keys_[worker]);
    transpose_values(head, worker);
    held = {head,
            copies_keys_ ? Matrix::row_major(keys_[worker], length_, k.width()) : k.matrix(head),
            {values_[worker], attention_.v.width(), length_, value_step_, 1}};
    return held;
  }

 private:
  static bool is_plain(const Attention::Heads& heads) {
    return heads.tensor.element == ElementType::f32 && heads.stored_length == heads.length();
  }

  void read_rows(const Attention::Heads& heads, int64_t head, Interval rows, float* copy) const {
    for (Query at = heads.find(head, rows.first); at.token < rows.last; ++at.token) {
      heads.read(attention_.context.cpu, at, copy + (at.token - rows.first) * heads.width());
    }
  }

  void transpose_values(int64_t head, size_t worker) const {
    const Attention::Heads& v = attention_.v;
    const auto transpose = simd::transpose[attention_.context.cpu];
    if (is_plain(v)) {
      return transpose(v.matrix(head).data, v.steps[2], values_[worker], value_step_, length_,
                       v.width());
    }
    for (int64_t first = 0; first < length_; first += panel_rows) {
      const Interval rows{first, std::min(first + panel_rows, length_)};
      read_rows(v, head, rows, widened_[worker]);
      transpose(widened_[worker], v.width(), values_[worker] + first, value_step_, rows.size(),
                v.width());
    }
  }

  const Attention& attention_;
  int64_t length_;
  int64_t value_step_;
  bool copies_keys_;
  PerWorker<float> keys_;
  PerWorker<float> values_;
  PerWorker<float> widened_;
  PerWorker<Head> held_;
};

}  // namespace

Status attend_by_columns(const Attention& attention, KernelContext& context) {
  const int64_t panels = panel_count(attention.queries);
  const int64_t blocks = divide_up(attention.queries, QueryBlock::queries_at_once(attention));
  HeadCopies heads(attention, blocks);
  PerWorker<float> scratch;
  if (!heads.allocate(context) ||
      !scratch.allocate(context, QueryBlock::scratch_floats(attention))) {
    return Status::out_of_memory();
  }
  const auto start_of = [&](int64_t block) {
    return std::min(block * panels / blocks * panel_rows, attention.queries);
  };
  const auto task = [&](int64_t item, int64_t end, size_t worker) {
    for (; item < end; ++item) {
      const int64_t head = item / blocks;
      const Interval queries{start_of(item % blocks), start_of(item % blocks + 1)};
      QueryBlock(attention, head, queries, scratch[worker]).attend(heads.find(head, worker));
    }
  };
  context.parallel_for(attention.key_heads * blocks,
                       attention.grain_for(attention.queries / blocks), task);
  return {};
}

}  // namespace pith::runtime
