// The attention operators of com.microsoft, as ONNX Runtime's CPU kernels define them.
#include <cmath>
#include <limits>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/attention.h"
#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using enum ElementType;

constexpr double infinity = std::numeric_limits<double>::infinity();

int64_t read_count(NodeImport& node, std::string_view name) {
  const int64_t count = node.integer(name);
  if (count <= 0 || count > INT32_MAX) node.invalid("{} cannot be {}", name, count);
  return count;
}

void refuse_if(NodeImport& node, bool present, std::string_view feature) {
  if (present) node.unsupported("{} is not supported. Export the model without it", feature);
}

/// [batch, length, heads * width] -> [batch, length, heads, width]
Formula split_heads(const Formula& x, int64_t heads) {
  expect_rank(x, 3, "a query, key or value");
  return x.split_axis(2, x.integers({heads}));
}

/// Between [batch, length, heads, width] and [batch, heads, length, width].
Formula swap_heads(const Formula& x) { return x.transpose({0, 2, 1, 3}); }

struct Attention {
  /// By token.
  Formula q;
  /// These two by token too, unless `cached`.
  Formula k;
  Formula v;
  bool cached = false;
  std::optional<Formula> mask = {};
  bool causal = false;
  float softcap = 0;

  Formula key_count() const { return k.size(cached ? 2 : 1); }

  void put_by_head() {
    if (std::exchange(cached, true)) return;
    k = swap_heads(k);
    v = swap_heads(v);
  }

  void prepend(const Formula& past_keys, const Formula& past_values) {
    put_by_head();
    k = concat({past_keys.cast(f32), k}, 2);
    v = concat({past_values.cast(f32), v}, 2);
  }

  void add_to_scores(const Formula& term) { mask = mask ? *mask + term.cast(f32) : term.cast(f32); }

  /// As [batch, length, heads * width]. A scale of 0 means one over the root of the width.
  Formula result(float scale) const {
    Formula::List operands = {q, k, v};
    if (mask) operands.push_back(*mask);
    if (scale == 0 && q.type().ranked() && q.type().size(3).is_constant()) {
      scale = static_cast<float>(1 / std::sqrt(q.type().size(3).value()));
    } else if (scale == 0) {
      operands[0] = q / q.size(3).cast(f32).apply(Op::sqrt);
      scale = 1;
    }
    return emit(Op::attention, operands,
                {{"scale", scale},
                 {"softcap", softcap},
                 {"causal", causal},
                 {"q_by_token", true},
                 {"k_by_token", !cached},
                 {"v_by_token", !cached},
                 {"result_by_token", true}})
        .merge_axes(2);
  }
};

/// A vector holds where each batch entry's keys end, and then perhaps where they start. A mask of
/// rank 2 or 3 is positive for the keys that are seen.
void mask_padding(NodeImport& node, Attention& attention, const std::optional<Formula>& mask) {
  const float penalty = node.real("mask_filter_value", -10000.0F);
  if (!mask) return;
  const size_t rank = node.rank_of(*mask);
  refuse_if(node, rank < 1 || rank > 3, "a mask whose rank is not 1, 2 or 3");
  Formula seen = 0 < *mask;
  if (rank == 1) {
    const Formula batch = attention.q.size(0);
    const Formula bounds = mask->cast(i64).pad(0, 0, batch).unsqueeze({1});
    const Formula key = attention.key_count().iota();
    seen = (key < bounds.slice(0, 0, batch)) & (bounds.slice(0, batch, batch * 2) <= key);
  }
  seen = rank == 3 ? seen.unsqueeze({1}) : seen.unsqueeze({1, 2});
  attention.add_to_scores(where(seen, attention.q.scalar(0), penalty));
}

void import_attention(NodeImport& node) {
  refuse_if(node, node.optional_input(6) != nullptr, "past_sequence_length");
  const Formula x = input_term(node, 0);
  attend_to_self(node,
                 {with_bias(node, layer_product(x, input_term(node, 1)), 2), optional_term(node, 3),
                  optional_term(node, 4), optional_term(node, 5)},
                 x.element());
}

/// Queries, keys and values, each with its part of the bias, from any of their packings.
Attention read_projections(NodeImport& node) {
  const int64_t heads = read_count(node, "num_heads");
  const Formula query = input_term(node, 0).cast(f32);
  const auto unpacked = [&]() -> Attention {
    if (node.rank_of(query) == 5) return {query.at(3, 0), query.at(3, 1), query.at(3, 2)};
    const Formula q = split_heads(query, heads);
    const Formula key = input_term(node, 1).cast(f32);
    if (node.rank_of(key) == 5) return {q, key.at(3, 0), key.at(3, 1)};
    const Formula value = input_term(node, 2).cast(f32);
    if (node.rank_of(key) == 4) return {q, key, value, true};
    return {q, split_heads(key, heads), split_heads(value, heads)};
  };
  Attention attention = unpacked();
  if (const std::optional<Formula> bias = optional_term(node, 3)) {
    const Formula width = attention.q.count(2);
    const auto add = [&](Formula& x, const Formula& part) {
      x = split_heads(x.merge_axes(2) + part.cast(f32), heads);
    };
    add(attention.q, bias->slice(0, 0, width));
    // Keys and values that come by head are from an earlier run, and have their bias.
    if (!attention.cached) add(attention.k, bias->slice(0, width, width * 2));
    if (!attention.cached) add(attention.v, bias->slice(0, width * 2));
  }
  return attention;
}

void import_multi_head_attention(NodeImport& node) {
  refuse_if(node, node.input_count() > 8, "a cache that is shared between beams");
  refuse_if(node, node.has_output(3), "the output qk");
  const ElementType element = node.input(0).element();
  Attention attention = read_projections(node);
  const Formula new_keys = attention.key_count();
  if (node.optional_input(6) != nullptr)
    attention.prepend(input_term(node, 6), input_term(node, 7));
  mask_padding(node, attention, optional_term(node, 4));
  if (const std::optional<Formula> bias = optional_term(node, 5)) attention.add_to_scores(*bias);
  if (node.flag("unidirectional")) {
    // The first query is level with the first new key, where the primitive aligns the last ones.
    const Formula queries = attention.q.size(1);
    const auto surplus = contents_of(new_keys - queries);
    attention.causal = surplus && surplus->front() == 0;
    const Formula key = attention.key_count().iota() - (attention.key_count() - new_keys);
    const Formula seen = key <= queries.iota().unsqueeze({1});
    if (!attention.causal) attention.add_to_scores(where(seen, attention.q.scalar(0), -infinity));
  }
  node.set_output(attention.result(node.real("scale", 0)).cast(element));
  attention.put_by_head();
  if (node.has_output(1)) node.set_output(1, attention.k.cast(element));
  if (node.has_output(2)) node.set_output(2, attention.v.cast(element));
}

/// Rotates as many of each head's elements as the tables, from the operand `cos` on, have pairs.
Formula rotated_at(NodeImport& node, const Formula& x, const Formula& positions, size_t cos,
                   int64_t head_axis, bool interleaved, int64_t width = 0) {
  const Type& table = node.input(cos).type;
  if (!table.has_rank(2) || !table.size(1).is_constant()) {
    node.unsupported("the width of cos_cache must be known. Give its shape with --shape");
  }
  if (width == 0) width = 2 * table.size(1).value();
  const auto rows = [&](size_t index) {
    Formula pairs = input_term(node, index).gather(positions);
    const int64_t half = width / 2;
    if (half != table.size(1).value()) pairs = pairs.slice(2, 0, half);
    return pairs.unsqueeze({head_axis});
  };
  return rotated(x, rows(cos), rows(cos + 1), interleaved, width);
}

void import_rotary_embedding(NodeImport& node) {
  refuse_if(node, node.flag("is_packed_batching"), "is_packed_batching");
  refuse_if(node, node.real("scale", 1) != 1, "a scale other than 1");
  const Formula x = input_term(node, 0);
  const bool by_token = node.rank_of(x) == 3;
  const int64_t heads = node.integer("num_heads", 0);
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  if (width < 0 || width % 2 != 0) node.invalid("it cannot rotate {} elements in pairs", width);
  const Formula count =
      heads > 0 ? x.integers({heads}) : x.size(2) / (input_term(node, 2).size(1) * 2);

  // A single position is that of the first token.
  Formula positions = input_term(node, 1);
  if (node.rank_of(positions) < 2) {
    positions = (positions + x.positions(by_token ? 1 : 2)).unsqueeze({0});
  }
  const Formula y = rotated_at(node, by_token ? x.split_axis(2, count) : x, positions, 2,
                               by_token ? 2 : 1, node.flag("interleaved"), width);
  node.set_output(by_token ? y.merge_axes(2) : y);
}

/// Packed into the first operand, or each in its own.
Attention read_grouped_projections(NodeImport& node) {
  const int64_t heads = read_count(node, "num_heads");
  const int64_t shared = read_count(node, "kv_num_heads");
  const Formula query = input_term(node, 0).cast(f32);
  if (node.optional_input(1) != nullptr) {
    return {split_heads(query, heads), split_heads(input_term(node, 1).cast(f32), shared),
            split_heads(input_term(node, 2).cast(f32), shared)};
  }
  const Formula all = split_heads(query, heads + 2 * shared);
  return {all.slice(2, 0, heads), all.slice(2, heads, heads + shared),
          all.slice(2, heads + shared)};
}

/// The past, made `length` long, with the new entries at `positions` [batch, tokens].
Formula updated_cache(const Formula& past, const Formula& entries, const Formula& positions,
                      const Formula& length) {
  const Formula::List each = {entries.shape(0, 3), 1};
  const Formula indices = concat({entries.positions(0).unsqueeze({1, 2, 3}).expand(each),
                                  positions.unsqueeze({2, 3}).expand(each),
                                  entries.positions(2).unsqueeze({1}).expand(each)},
                                 3)
                              .gather(past.integers({0, 2, 1}), 3);
  return past.cast(f32).pad(2, 0, length - past.size(2)).apply(Op::scatter_nd, {indices, entries});
}

/// One more key, whose score is `sink` for each head and whose value is zero.
void add_sink(Attention& attention, const Formula& mask, const Formula& sink) {
  const Formula::List scores = {attention.q.size(0), attention.q.size(2), attention.q.size(1)};
  const auto spread = [&](const Formula& x, const Formula& keys) {
    return x.expand({concat(scores, 0), keys});
  };
  attention.mask = concat({spread(mask, attention.key_count()), spread(sink, 1)}, 3);
  attention.k = attention.k.pad(2, 0, 1);
  attention.v = attention.v.pad(2, 0, 1);
}

/// Lets the queries, at `positions`, see the keys up to their own.
void mask_grouped(NodeImport& node, Attention& attention, const Formula& positions) {
  const Formula age = positions.unsqueeze({1, 3}) - attention.key_count().iota();
  const int64_t window = node.integer("local_window_size", -1);
  const Formula seen = window > 0 ? (0 <= age) & (age < age.integers({window})) : 0 <= age;
  Formula bias = attention.q.scalar(0);
  attention.mask = seen;
  if (const std::optional<Formula> given = optional_term(node, 10)) {
    bias = given->cast(f32).pad(3, 0, attention.key_count() - given->size(3));
    attention.mask = where(seen, bias, -infinity);
  }
  const std::optional<Formula> sinks = optional_term(node, 11);
  if (node.integer("smooth_softmax", 0) == 1 || sinks) {
    add_sink(attention, where(seen, bias, -infinity),
             sinks ? sinks->cast(f32).unsqueeze({1, 2}) : attention.q.scalar(0));
  }
}

// The cache may be longer than what it holds: seqlens_k tells where each batch entry's tokens end.
void import_group_query_attention(NodeImport& node) {
  refuse_if(node, node.integer("qk_output", 0) != 0 || node.has_output(3), "the output qk");
  refuse_if(node,
            node.text("k_quant_type", "NONE") != "NONE" || node.input_count() > 12 ||
                node.text("v_quant_type", "NONE") != "NONE",
            "a quantized cache");
  node.ignore("kv_cache_bit_width");
  const ElementType element = node.input(0).element();
  Attention attention = read_grouped_projections(node);
  attention.softcap = std::max(node.real("softcap", 0), 0.0F);

  // A first prompt is padded at its end, and starts at 0 however short it is.
  const Formula tokens = attention.q.size(1);
  const Formula total = input_term(node, 6).cast(i64).reshape({1});
  const Formula starts = maximum(input_term(node, 5).cast(i64).flattened() + 1 - tokens, 0);
  const Formula positions = starts.unsqueeze({1}) + tokens.iota();
  const bool interleaved = node.flag("rotary_interleaved");
  const Formula angles = optional_term(node, 9).value_or(positions);
  for (const size_t table : {7, 8}) node.ignore_input(table);
  if (node.flag("do_rotary")) {
    attention.q = rotated_at(node, attention.q, angles, 7, 2, interleaved);
    attention.k = rotated_at(node, attention.k, angles, 7, 2, interleaved);
  }

  if (const std::optional<Formula> past = optional_term(node, 3)) {
    const Formula length = maximum(total, past->size(2));
    attention.k = updated_cache(*past, attention.k, positions, length);
    attention.v = updated_cache(input_term(node, 4), attention.v, positions, length);
    attention.cached = true;
  }
  attention.put_by_head();
  if (node.has_output(1)) node.set_output(1, attention.k.cast(element));
  if (node.has_output(2)) node.set_output(2, attention.v.cast(element));
  mask_grouped(node, attention, positions);
  node.set_output(attention.result(node.real("scale", 0)).cast(element));
}

}  // namespace

void attend_to_self(NodeImport& node, const SelfAttention& operands, ElementType element) {
  refuse_if(node, node.flag("do_rotary"), "do_rotary");
  refuse_if(node, node.flag("past_present_share_buffer"), "past_present_share_buffer");
  node.ignore("rotary_embedding_dim");
  const int64_t heads = read_count(node, "num_heads");
  const Formula& all = operands.projected;
  const std::vector<int64_t> widths = window_list(node, "qkv_hidden_sizes", 3, 1);
  const Formula width = widths.empty() ? all.size(2) / 3 : all.integers({widths[0]});
  if (!widths.empty() && widths[0] != widths[1]) node.invalid("queries and keys differ in width");

  Attention attention{split_heads(all.slice(2, 0, width), heads),
                      split_heads(all.slice(2, width, width * 2), heads),
                      split_heads(all.slice(2, width * 2), heads)};
  attention.causal = node.flag("unidirectional");
  if (operands.past) attention.prepend(operands.past->at(0, 0), operands.past->at(0, 1));
  mask_padding(node, attention, operands.mask);
  if (operands.bias) attention.add_to_scores(*operands.bias);
  node.set_output(attention.result(node.real("scale", 0)).cast(element));
  if (!node.has_output(1)) return;
  attention.put_by_head();
  node.set_output(
      1, concat({attention.k.unsqueeze({0}), attention.v.unsqueeze({0})}, 0).cast(element));
}

std::vector<Importer> microsoft_attention_importers() {
  return {
      {domain::microsoft, "Attention", 1, import_attention},
      {domain::microsoft, "GroupQueryAttention", 1, import_group_query_attention},
      {domain::microsoft, "MultiHeadAttention", 1, import_multi_head_attention},
      {domain::microsoft, "RotaryEmbedding", 1, import_rotary_embedding},
  };
}

}  // namespace pith
