// GroupQueryAttention of com.microsoft: one attention layer of a decoder, with its KV cache.
//
// The cache may be longer than what it holds, and each batch entry holds its own number of tokens.
// Whatever lies in the past's unused rows is never read.
#include <algorithm>
#include <cmath>

#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/microsoft_attention.h"
#include "converter/onnx/importers/microsoft_rotary.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/packed_weights.h"
#include "optimizer/ir/elements.h"

namespace pith {
namespace {

using enum ElementType;

namespace operand {
enum : uint8_t {
  query,
  key,
  value,
  past_key,
  past_value,
  seqlens_k,
  total_sequence_length,
  cos_cache,
  sin_cache,
  position_ids,
  attention_bias,
  head_sink,
  k_scale,
  v_scale,
  q_norm_weight,
  k_norm_weight,
  query_seqlens,
};
}  // namespace operand

/// What is added to a 4-bit integer to store it.
constexpr double nibble_offset = 8;

/// Returns `counts` as they are, but the run fails if one is beyond `rows`.
Formula at_most(const Formula& counts, const Formula& rows) {
  return (rows + 1).iota().gather(counts);
}

/// What one run does to the KV cache. Counts and positions are [batch, 1].
struct CacheUpdate {
  /// The tokens that it holds before, and those that are added.
  Formula held;
  Formula added;
  /// These two are sizes: the rows of the past, and those of the new keys with their padding.
  Formula past_rows;
  Formula new_rows;
};

/// Says which position each row holds under `sliding_window_cache`, which keeps at least the last
/// `window` tokens, and grows to that many rows if it has fewer. A full cache drops at once all the
/// rows that the next token's window does not reach. So where it starts follows from the number of
/// tokens alone, however they were cut into runs.
class SlidingLayout {
 public:
  /// Some consecutive rows.
  struct Span {
    Formula first_position = 0;
    Formula count = 0;
  };

  SlidingLayout(const CacheUpdate& update, int64_t window) : update_(update) {
    const Formula least = update.held.integers({window});
    const Formula capacity = maximum(update.past_rows, least);
    const Formula stride = capacity - least + 1;
    const auto dropped = [&](const Formula& tokens) {
      return (maximum(tokens - capacity, 0) + stride - 1) / stride * stride;
    };
    attended_ = {dropped(update.held), update.past_rows + update.new_rows};
    present_ = {dropped(update.held + update.added), capacity};

    const Formula& first = attended_.first_position;
    update_.held = first + at_most(update_.held - first, update_.past_rows);
    update_.added =
        at_most(update_.held + update_.added - first, attended_.count) + first - update_.held;
  }

  /// These return the rows that the run's queries may need, and those that it hands on.
  const Span& attended() const { return attended_; }
  const Span& present() const { return present_; }

  /// Gathers the rows of a span from the past rows, the new rows and a row of zeros. All three
  /// tensors are [batch, heads, rows, width].
  Formula rows(const Span& span, const Formula& past, const Formula& added) const {
    const Formula position = span.first_position + span.count.iota();
    const Formula beyond_past = position - update_.held;
    const Formula source = where(
        beyond_past < 0, position - attended_.first_position,
        update_.past_rows + where(beyond_past < update_.added, beyond_past, update_.new_rows));
    const Formula indices = source.unsqueeze({1, 3}).expand({added.shape(0, 2), span.count, 1});
    return concat({past, added.pad(2, 0, 1)}, 2)
        .apply(Op::gather_nd, {indices}, {{"batch_axes", 2}});
  }

 private:
  CacheUpdate update_;
  /// It starts where the past does.
  Span attended_;
  Span present_;
};

/// How the keys or the values are stored: as floats, or quantized with a scale.
class CacheCoding {
 public:
  CacheCoding(NodeImport& node, ElementType stored, std::string_view kind, size_t scale_operand)
      : stored_(stored) {
    const int64_t bits = node.integer("kv_cache_bit_width", 0);
    const int64_t heads = read_count(node, "kv_num_heads");
    const auto scaled_heads =
        node.choice<int64_t>(kind, {{"NONE", 0}, {"PER_TENSOR", 1}, {"PER_CHANNEL", heads}});
    node.ignore_input(scale_operand);
    if (scaled_heads == 0) {
      if (!is_real(stored)) node.invalid("a cache of {} needs a {}", name_of(stored), kind);
      return;
    }
    packs_pairs_ = bits == 4;
    const bool is_byte = stored == i8 || (is_real(stored) && info(stored).bits == 8);
    if (packs_pairs_ ? stored != u8 : bits != 8 || !is_byte) {
      node.invalid("a cache of {} cannot have a kv_cache_bit_width of {}", name_of(stored), bits);
    }
    const Formula scale = input_term(node, scale_operand).cast(f32).flattened();
    scale_ = scale.split_axis(0, scale.integers({scaled_heads})).unsqueeze({1});
  }

  /// These convert from and to float32, as [batch, heads, rows, width].
  Formula encode(const Formula& rows) const {
    if (!scale_) return rows.cast(stored_);
    if (is_real(stored_)) return (rows / *scale_).cast(stored_);
    const Formula steps = (rows / *scale_).apply(Op::round);
    if (!packs_pairs_) return steps.cast(stored_);
    const Formula nibbles = (steps + nibble_offset).activate(Activation::clamp, 0, 15);
    const Formula pairs = nibbles.split_axis(3, rows.size(3) / 2);
    return (pairs.at(4, 0) + pairs.at(4, 1) * 16).cast(stored_);
  }

  Formula decode(const Formula& rows) const {
    const Formula steps = packs_pairs_ ? unpacked_floats(rows, 4) - nibble_offset : rows.cast(f32);
    return scale_ ? steps * *scale_ : steps;
  }

 private:
  ElementType stored_;
  std::optional<Formula> scale_;
  bool packs_pairs_ = false;
};

/// Queries, keys and values are packed into the first operand, or each has its own.
AttentionTerms read_projections(NodeImport& node) {
  const int64_t heads = read_count(node, "num_heads");
  const int64_t shared = read_count(node, "kv_num_heads");
  const Formula query = input_term(node, operand::query).cast(f32);
  if (const std::optional<Formula> key = optional_term(node, operand::key)) {
    return {split_heads(query, heads), split_heads(key->cast(f32), shared),
            split_heads(input_term(node, operand::value).cast(f32), shared)};
  }
  const Formula all = split_heads(query, heads + 2 * shared);
  return {all.slice(2, 0, heads), all.slice(2, heads, heads + shared),
          all.slice(2, heads + shared)};
}

/// Applies an RMS norm to each head, if there is a weight for that.
Formula normalized(NodeImport& node, const Formula& x, size_t weight, std::string_view epsilon) {
  const Attributes attributes = {
      {"axis", -1}, {"epsilon", node.real(epsilon, node.real("qk_norm_epsilon", 1e-6F))}};
  const std::optional<Formula> scale = optional_term(node, weight);
  return scale ? x.apply(Op::rms_norm, {scale->cast(f32)}, attributes) : x;
}

/// Whether every row of the past surely holds a token, and every new token is added after those.
bool extends_full_past(NodeImport& node, const AttentionTerms& attention) {
  const std::optional<Formula> past = optional_term(node, operand::past_key);
  if (!past || !past->type().has_rank(4) || node.flag("sliding_window_cache") ||
      optional_term(node, operand::query_seqlens) || !attention.q.type().ranked() ||
      !attention.k.type().ranked() || attention.k.type().size(1) != attention.q.type().size(1)) {
    return false;
  }
  const Size total = past->type().size(2) + attention.q.type().size(1);
  Elements elements(past->builder().module().sizes());
  return elements.uniform(node.input(operand::total_sequence_length)) == total &&
         elements.uniform(node.input(operand::seqlens_k)) == total - 1;
}

/// Where the run's tokens lie in each batch entry's sequence.
struct Step {
  Step(NodeImport& node, const AttentionTerms& attention)
      : is_plain(extends_full_past(node, attention)) {
    const Formula tokens = attention.q.size(1);
    const auto for_each_entry = [](const Formula& counts) {
      return counts.cast(i64).flattened().unsqueeze({1});
    };
    total = input_term(node, operand::total_sequence_length).cast(i64).reshape({1});
    end = for_each_entry(input_term(node, operand::seqlens_k)) + 1;
    if (is_plain) {
      start = input_term(node, operand::past_key).size(2).expand({attention.q.size(0), 1});
      end = start + tokens;
    } else if (const std::optional<Formula> given = optional_term(node, operand::query_seqlens)) {
      unpadded = for_each_entry(*given);
      start = end - *unpadded;
    } else {
      // A first prompt is padded at its end, and starts at 0 however short it is.
      start = where(equals(tokens, total), 0, maximum(end - tokens, 0));
    }
    positions = start + tokens.iota();
  }

  /// Whether the cache just grows by the new rows.
  bool is_plain;
  /// A size that no sequence exceeds.
  Formula total = 0;
  /// These three are [batch, 1]: the first token's position, the sequence's length after the run,
  /// and, if the model tells, how many of the tokens are no padding.
  Formula start = 0;
  Formula end = 0;
  std::optional<Formula> unpadded;
  /// [batch, tokens]
  Formula positions = 0;
};

bool surely_equal(const Formula& a, const Formula& b) {
  if (!same_shape(a.type(), b.type()) || !a.type().has_rank(2)) return false;
  SizeAlgebra& sizes = a.builder().module().sizes();
  const Index any = {sizes.dimension(), sizes.dimension()};
  const std::optional<Element> element = Elements(sizes).at(a, any);
  return element && element == Elements(sizes).at(b, any);
}

/// Returns the rows of the rotary tables for the queries, as [batch, tokens].
Formula rotary_positions(NodeImport& node, const Step& step) {
  const std::optional<Formula> given = optional_term(node, operand::position_ids);
  // Padding may lie beyond the tables.
  if (!given) return step.unpadded ? minimum(step.positions, step.end - 1) : step.positions;
  if (step.is_plain && surely_equal(*given, step.positions)) return step.positions;
  const Formula ids = given->cast(i64).flattened();
  Formula own = ids.slice(0, 0, step.positions.count()).reshape({step.positions.shape()});
  if (step.unpadded) return own;
  // Every first prompt counts on from the very first of the ids.
  return where(equals(own.size(1), step.total), ids.slice(0, 0, 1) + own.positions(1), own);
}

void rotate(NodeImport& node, AttentionTerms& attention, const Step& step) {
  const bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) {
    for (const size_t unused : {operand::cos_cache, operand::sin_cache, operand::position_ids}) {
      node.ignore_input(unused);
    }
    return;
  }
  const RotaryTables tables(node, operand::cos_cache, interleaved);
  const Formula positions = rotary_positions(node, step);
  attention.q = tables.rotate(attention.q, positions, 2);
  attention.k = tables.rotate(attention.k, positions.slice(1, 0, attention.key_count()), 2);
}

// A layer that shares another's cache has no new keys: its own tokens are in the past already.
CacheUpdate read_update(const Step& step, const Formula& past_rows, const Formula& new_rows) {
  return {.held = where(equals(new_rows, 0), step.end, step.start),
          .added = step.unpadded.value_or(new_rows),
          .past_rows = past_rows,
          .new_rows = new_rows};
}

/// Keeps every token, and grows to the total length if it has fewer rows.
Formula whole_cache(NodeImport& node, const Step& step, const CacheUpdate& update,
                    const Formula& past, const Formula& added) {
  const Formula positions = maximum(step.total, update.past_rows).iota();
  const int64_t window =
      std::clamp<int64_t>(node.integer("local_window_size", 0), 0, limits::tensor_bytes);
  return past.apply(Op::extend_cache, {added, update.held, update.added, positions},
                    {{"axis", 2}, {"window", window}});
}

/// Puts the past before the new keys and values, and sets the outputs that hand both on. Returns
/// the position of each key, as [batch or 1, keys].
Formula extend_cache(NodeImport& node, AttentionTerms& attention, const Step& step) {
  attention.put_by_head();
  std::optional<CacheUpdate> update;
  std::optional<SlidingLayout> layout;
  if (const std::optional<Formula> past = optional_term(node, operand::past_key)) {
    expect_rank(*past, 4, "past_key");
    update = read_update(step, past->size(2), attention.key_count());
    if (node.flag("sliding_window_cache")) {
      layout.emplace(*update, read_count(node, "local_window_size"));
    }
  } else if (node.flag("sliding_window_cache")) {
    node.invalid("sliding_window_cache needs past_key and past_value");
  }

  const auto extended = [&](const Formula& rows, size_t past, std::string_view kind, size_t scale,
                            size_t output) {
    const Value& stored = update ? node.input(past) : node.input(operand::query);
    const CacheCoding coding(node, stored.element(), kind, scale);
    const Formula added = coding.encode(rows);
    if (!update) {
      node.set_output(output, added);
      return coding.decode(added);
    }
    const Formula before = input_term(node, past);
    if (!layout) {
      const Formula all = step.is_plain ? concat({before, added}, 2)
                                        : whole_cache(node, step, *update, before, added);
      node.set_output(output, all);
      return coding.decode(all);
    }
    node.set_output(output, layout->rows(layout->present(), before, added));
    return coding.decode(layout->rows(layout->attended(), before, added));
  };
  attention.k = extended(attention.k, operand::past_key, "k_quant_type", operand::k_scale, 1);
  attention.v = extended(attention.v, operand::past_value, "v_quant_type", operand::v_scale, 2);
  const Formula rows = attention.key_count().iota().unsqueeze({0});
  return layout ? layout->attended().first_position + rows : rows;
}

/// Returns which of the keys at these positions each query sees, as [batch, 1, queries or 1, keys].
Formula visible_keys(NodeImport& node, const Step& step, const Formula& key_positions) {
  const Formula key = key_positions.unsqueeze({1, 2});
  const Formula query = step.positions.unsqueeze({1, 3});
  const Formula end = step.end.unsqueeze({1, 3});
  const bool causal = node.flag("causal", true);
  const int64_t window = node.integer("local_window_size", -1);
  if (window >= 0 && !causal) node.invalid("only causal attention can have a local_window_size");
  const Formula seen = key < (causal ? minimum(query + 1, end) : end);
  return window < 0 ? seen : seen & (query - query.integers({window}) < key);
}

/// Returns the columns of attention_bias, which has one for each position, that go with the keys.
std::optional<Formula> read_bias(NodeImport& node, const Formula& key_positions) {
  const std::optional<Formula> given = optional_term(node, operand::attention_bias);
  if (!given) return std::nullopt;
  expect_rank(*given, 4, "attention_bias");
  const Formula keys = key_positions.size(1);
  if (!node.flag("sliding_window_cache")) return given->cast(f32).pad(3, 0, keys - given->size(3));
  const Formula bias = given->cast(f32).expand({key_positions.size(0), 1, 1, 1});
  const Formula columns = minimum(key_positions, bias.size(3) - 1).unsqueeze({1, 2});
  return bias.apply(Op::gather_elements, {columns.expand({bias.shape(0, 3), keys})}, {{"axis", 3}});
}

/// Returns each head's score for a further key that only takes weight from the others.
std::optional<Formula> read_sink(NodeImport& node, const AttentionTerms& attention) {
  const bool smooth = node.integer("smooth_softmax", 0) == 1;
  if (const std::optional<Formula> sink = optional_term(node, operand::head_sink)) {
    return sink->cast(f32).unsqueeze({1, 2});
  }
  return smooth ? std::optional(attention.q.scalar(0)) : std::nullopt;
}

void add_sink(AttentionTerms& attention, const Formula& mask, const Formula& sink) {
  const Formula::List scores = {attention.q.size(0), attention.q.size(2), attention.q.size(1)};
  const auto spread = [&](const Formula& x, const Formula& keys) {
    return x.expand({concat(scores, 0), keys});
  };
  attention.mask = concat({spread(mask, attention.key_count()), spread(sink, 1)}, 3);
  attention.k = attention.k.pad(2, 0, 1);
  attention.v = attention.v.pad(2, 0, 1);
}

/// Returns the scores before or after the softmax, which are 0 for the keys that are not seen.
Formula shown_scores(NodeImport& node, const AttentionTerms& attention, const Formula& seen,
                     const Step& step) {
  const int64_t stage = node.integer("qk_output", 0);
  if (stage != 1 && stage != 2) node.invalid("the output qk needs a qk_output of 1 or 2");
  if (node.flag("sliding_window_cache")) node.invalid("a sliding cache gives no output qk");
  Formula scores = attention.scores();
  if (stage == 2) scores = scores.apply(Op::softmax, {}, {{"axis", -1}});
  return where(seen.slice(3, 0, step.total), scores.slice(3, 0, step.total), 0);
}

}  // namespace

void import_group_query_attention(NodeImport& node) {
  const ElementType element = node.input(operand::query).element();
  AttentionTerms attention = read_projections(node);
  attention.scale = node.real("scale", 0);
  attention.softcap = std::max(node.real("softcap", 0), 0.0F);
  attention.zero_masked_rows = true;
  attention.q = normalized(node, attention.q, operand::q_norm_weight, "q_norm_epsilon");
  attention.k = normalized(node, attention.k, operand::k_norm_weight, "k_norm_epsilon");
  const Step step(node, attention);
  rotate(node, attention, step);

  const Formula key_positions = extend_cache(node, attention, step);
  const Formula seen = visible_keys(node, step, key_positions);
  const std::optional<Formula> bias = read_bias(node, key_positions);
  const std::optional<Formula> sink = read_sink(node, attention);
  const Formula penalties = where(seen, bias.value_or(attention.q.scalar(0)), -INFINITY);
  attention.mask = bias || node.has_output(3) ? penalties : seen;
  if (sink) add_sink(attention, penalties, *sink);
  attention.mask_hides = attention.mask->element() != boolean;

  node.set_output(attention.result().cast(element));
  node.ignore("qk_output");
  if (!node.has_output(3)) return;
  node.set_output(3, shown_scores(node, attention, seen, step).cast(element));
}

}  // namespace pith
