// Attention and MultiHeadAttention, as ONNX Runtime's CPU kernels define them.
#include "converter/onnx/importers/microsoft_attention.h"

#include <limits>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/microsoft_rotary.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using enum ElementType;

constexpr float lowest = std::numeric_limits<float>::lowest();

void refuse_if(NodeImport& node, bool present, std::string_view feature) {
  if (present) node.unsupported("{} is not supported. Export the model without it", feature);
}

void prepend(AttentionTerms& attention, const Formula& past_keys, const Formula& past_values) {
  attention.put_by_head();
  attention.k = concat({past_keys.cast(f32), attention.k}, 2);
  attention.v = concat({past_values.cast(f32), attention.v}, 2);
}

/// A vector holds where each batch entry's keys end, and then, if it is just twice as long as the
/// batch, where they start. A mask of rank 2 or 3 is positive for the keys that are no padding.
Formula unpadded_keys(NodeImport& node, const AttentionTerms& attention, const Formula& mask) {
  const size_t rank = node.rank_of(mask);
  refuse_if(node, rank < 1 || rank > 3, "a mask whose rank is not 1, 2 or 3");
  if (rank == 3) return (0 < mask).unsqueeze({1});
  if (rank == 2) return (0 < mask).unsqueeze({1, 2});
  const Formula batch = attention.q.size(0);
  const Formula bounds = mask.cast(i64).pad(0, 0, batch).unsqueeze({1, 2, 3});
  const Formula starts =
      where(equals(mask.size(0), batch * 2), bounds.slice(0, batch, batch * 2), 0);
  const Formula key = attention.key_count().iota();
  return (starts <= key) & (key < bounds.slice(0, 0, batch));
}

/// The first query is level with the first new key, and the last query sees every key.
Formula earlier_keys(const AttentionTerms& attention, const Formula& new_keys) {
  const Formula query = attention.q.positions(1).unsqueeze({1});
  const Formula key = attention.key_count().iota() - (attention.key_count() - new_keys);
  return (key <= query) | equals(query, attention.q.size(1) - 1);
}

// A later key gets the lowest finite score. That differs from hiding it only where all earlier
// keys score as low, but there it keeps a row of padding from becoming NaN.
void mask_scores(NodeImport& node, AttentionTerms& attention, const Formula& new_keys,
                 const std::optional<Formula>& padding, const std::optional<Formula>& bias) {
  const float penalty = node.real("mask_filter_value", -10000.0F);
  const Formula zero = attention.q.scalar(0);
  if (padding) attention.mask = where(unpadded_keys(node, attention, *padding), zero, penalty);
  if (node.flag("unidirectional")) {
    const auto surplus = contents_of(new_keys - attention.q.size(1));
    const bool is_observable = bias || (padding && penalty <= lowest) || node.has_output(3);
    attention.causal = surplus && surplus->front() == 0 && !is_observable;
    if (!attention.causal) {
      attention.mask =
          where(earlier_keys(attention, new_keys), attention.mask.value_or(zero), lowest);
    }
  }
  if (bias) attention.add_to_scores(*bias);
}

void import_attention(NodeImport& node) {
  refuse_if(node, node.optional_input(6) != nullptr, "past_sequence_length");
  const Formula x = input_term(node, 0);
  attend_to_self(node,
                 {with_bias(node, layer_product(x, input_term(node, 1)), 2), optional_term(node, 3),
                  optional_term(node, 4), optional_term(node, 5)},
                 x.element());
}

/// Reads queries, keys and values, each with its part of the bias, from any of their packings.
AttentionTerms read_projections(NodeImport& node) {
  const int64_t heads = read_count(node, "num_heads");
  const Formula query = input_term(node, 0).cast(f32);
  const auto unpacked = [&]() -> AttentionTerms {
    if (node.rank_of(query) == 5) return {query.at(3, 0), query.at(3, 1), query.at(3, 2)};
    const Formula q = split_heads(query, heads);
    const Formula key = input_term(node, 1).cast(f32);
    if (node.rank_of(key) == 5) return {q, key.at(3, 0), key.at(3, 1)};
    const Formula value = input_term(node, 2).cast(f32);
    if (node.rank_of(key) == 4) return {q, key, value, true};
    return {q, split_heads(key, heads), split_heads(value, heads)};
  };
  AttentionTerms attention = unpacked();
  if (const std::optional<Formula> bias = optional_term(node, 3)) {
    const Formula width = attention.q.count(2);
    const auto add = [&](Formula& x, const Formula& part) {
      x = split_heads(x.merge_axes(2) + part.cast(f32), heads);
    };
    add(attention.q, bias->slice(0, 0, width));
    // Keys and values that come by head are from an earlier run, and have their bias.
    if (!attention.by_head) add(attention.k, bias->slice(0, width, width * 2));
    if (!attention.by_head) add(attention.v, bias->slice(0, width * 2));
  }
  return attention;
}

void import_multi_head_attention(NodeImport& node) {
  refuse_if(node, node.input_count() > 8, "a cache that is shared between beams");
  const ElementType element = node.input(0).element();
  AttentionTerms attention = read_projections(node);
  attention.scale = node.real("scale", 0);
  const Formula new_keys = attention.key_count();
  if (const std::optional<Formula> past_keys = optional_term(node, 6)) {
    prepend(attention, *past_keys, input_term(node, 7));
  }
  mask_scores(node, attention, new_keys, optional_term(node, 4), optional_term(node, 5));
  node.set_output(attention.result().cast(element));
  attention.put_by_head();
  if (node.has_output(1)) node.set_output(1, attention.k.cast(element));
  if (node.has_output(2)) node.set_output(2, attention.v.cast(element));
  if (node.has_output(3)) node.set_output(3, attention.scores().cast(element));
}

}  // namespace

Formula split_heads(const Formula& x, int64_t heads) {
  expect_rank(x, 3, "a query, key or value");
  return x.split_axis(2, x.integers({heads}));
}

Formula swap_heads(const Formula& x) { return x.transpose({0, 2, 1, 3}); }

void AttentionTerms::put_by_head() {
  if (std::exchange(by_head, true)) return;
  k = swap_heads(k);
  v = swap_heads(v);
}

void AttentionTerms::add_to_scores(const Formula& term) {
  mask = mask ? *mask + term.cast(f32) : term.cast(f32);
}

Formula AttentionTerms::result() const {
  Heads queries{q, true};
  Scoring scoring = *this;
  if (scale == 0) scoring.scale = default_scale(queries.tensor, f32);
  return attend(queries, {k, !by_head}, {v, !by_head}, scoring).merge_axes(2);
}

Formula AttentionTerms::scores() const {
  const Formula shared = by_head ? k : swap_heads(k);
  const Formula keys = shared.gather(q.positions(2) / (q.size(2) / shared.size(1)), 1);
  Formula products = matmul(swap_heads(q), keys, {{"transpose_b", true}});
  products = scale != 0 ? products * scale : products / q.size(3).cast(f32).apply(Op::sqrt);
  if (softcap > 0) products = (products / softcap).activate(Activation::tanh) * softcap;
  return mask ? products + *mask : products;
}

void attend_to_self(NodeImport& node, const SelfAttention& operands, ElementType element) {
  refuse_if(node, node.flag("do_rotary"), "do_rotary");
  refuse_if(node, node.flag("past_present_share_buffer"), "past_present_share_buffer");
  node.ignore("rotary_embedding_dim");
  const int64_t heads = read_count(node, "num_heads");
  const Formula& all = operands.projected;
  const std::vector<int64_t> widths = window_list(node, "qkv_hidden_sizes", 3, 1);
  const Formula width = widths.empty() ? all.size(2) / 3 : all.integers({widths[0]});
  if (!widths.empty() && widths[0] != widths[1]) node.invalid("queries and keys differ in width");

  AttentionTerms attention{split_heads(all.slice(2, 0, width), heads),
                           split_heads(all.slice(2, width, width * 2), heads),
                           split_heads(all.slice(2, width * 2), heads)};
  attention.scale = node.real("scale", 0);
  const Formula new_keys = attention.key_count();
  if (operands.past) prepend(attention, operands.past->at(0, 0), operands.past->at(0, 1));
  mask_scores(node, attention, new_keys, operands.mask, operands.bias);
  node.set_output(attention.result().cast(element));
  if (!node.has_output(1)) return;
  attention.put_by_head();
  node.set_output(
      1, concat({attention.k.unsqueeze({0}), attention.v.unsqueeze({0})}, 0).cast(element));
}

std::vector<Importer> microsoft_attention_importers() {
  return {
      {domain::microsoft, "Attention", 1, import_attention},
      {domain::microsoft, "GroupQueryAttention", 1, import_group_query_attention},
      {domain::microsoft, "MRotaryEmbedding", 1, import_multimodal_rotary_embedding},
      {domain::microsoft, "MultiHeadAttention", 1, import_multi_head_attention},
      {domain::microsoft, "RotaryEmbedding", 1, import_microsoft_rotary_embedding},
      {domain::microsoft, "SparseAttention", 1, import_sparse_attention},
  };
}

}  // namespace pith
