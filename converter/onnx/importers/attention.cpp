// Softmax attention, and the operators that prepare its queries, keys and KV cache.
#include "converter/onnx/importers/attention.h"

#include <cmath>

#include "converter/onnx/importer_table.h"

namespace pith {
namespace {

using enum ElementType;

Heads read_heads(NodeImport& node, size_t index, std::string_view count_attribute) {
  const Formula x = input_term(node, index);
  const int64_t count = node.integer(count_attribute, 0);
  const size_t rank = x.type().ranked() || count > 0 ? node.rank_of(x) : 4;
  if (rank == 4) return {x};
  if (rank != 3) throw TypeError("operand {} has rank {}, but needs 3 or 4", index, rank);
  if (count <= 0) node.invalid("operands of rank 3 need a positive {}", count_attribute);
  return {x.split_axis(2, x.integers({count})), true};
}

/// Which keys each query may see, by their positions.
struct Reach {
  bool is_bounded() const { return causal || left >= 0 || right >= 0 || valid_keys; }

  bool causal = false;
  /// These two are negative where there is no bound.
  int64_t left = -1;
  int64_t right = -1;
  /// The position of the first query among the keys.
  Formula offset = 0;
  /// The number of keys that are no padding in each batch entry, as [batch, 1, 1, 1].
  std::optional<Formula> valid_keys = {};
};

/// Returns `mask`, boolean or additive, with the keys that are out of reach masked too.
std::optional<Formula> within_reach(std::optional<Formula> mask, const Reach& reach, const Heads& q,
                                    const Heads& k) {
  const Formula key = k.length().iota();
  const Formula query = q.length().iota().unsqueeze({1}) + reach.offset;
  std::optional<Formula> seen;
  const auto demand = [&](const Formula& condition) {
    seen = seen ? *seen & condition : condition;
  };
  if (reach.causal) demand(key <= query);
  if (reach.left >= 0) demand(query - key <= key.integers({reach.left}));
  if (reach.right >= 0) demand(key - query <= key.integers({reach.right}));
  if (reach.valid_keys) demand(key < *reach.valid_keys);
  if (!seen || !mask) return seen ? seen : mask;
  return mask->element() == boolean ? *mask & *seen : where(*seen, *mask, -INFINITY);
}

/// Keys beyond the end of a short mask are masked.
std::optional<Formula> read_mask(NodeImport& node, const Heads& k, ElementType element) {
  std::optional<Formula> mask = optional_term(node, 3);
  if (!mask) return mask;
  const bool additive = mask->element() != boolean;
  if (additive) mask = mask->cast(element);
  if (mask->type().has_rank(0)) return mask;
  if (mask->type().ranked() && k.tensor.type().ranked() &&
      mask->type().size(-1) == k.tensor.type().size(k.length_axis())) {
    return mask;
  }
  return mask->pad(-1, 0, maximum(k.length() - mask->size(-1), 0), additive ? -INFINITY : 0);
}

struct Attention : Scoring {
  Heads q;
  Heads k;
  Heads v;
};

/// Attends step by step, for float64 and for models that want to see the scores. Adds those to
/// `stages` as they are after the product, the cap, the mask and the softmax.
Formula attend_in_stages(const Attention& attention, ElementType element, Formula::List& stages) {
  const Formula q = attention.q.by_head().cast(element);
  const auto for_each_query_head = [&](const Heads& heads) {
    const Formula shared = heads.by_head().cast(element);
    return shared.gather(q.size(1).iota() / (q.size(1) / shared.size(1)), 1);
  };
  Formula scores = matmul(q, for_each_query_head(attention.k), {{"transpose_b", true}});
  stages.push_back(scores = scores * attention.scale);
  if (attention.softcap > 0) {
    scores = (scores / attention.softcap).activate(Activation::tanh) * attention.softcap;
  }
  stages.push_back(scores);
  if (const std::optional<Formula>& mask = attention.mask) {
    scores = mask->element() == boolean ? where(*mask, scores, -INFINITY) : scores + *mask;
    if (attention.mask_hides) scores = where(equals(*mask, -INFINITY), -INFINITY, scores);
  }
  stages.push_back(scores);
  const Formula largest = scores.reduce(Op::reduce_max, {-1}, true);
  const Formula terms = (scores - largest).apply(Op::exp);
  stages.push_back(where(equals(largest, -INFINITY), 0, terms / terms.sum(-1, true)));
  const Formula result = matmul(stages.back(), for_each_query_head(attention.v));
  return Heads{result, attention.q.by_token}.by_head();
}

bool same_length(const Heads& a, const Heads& b) {
  return a.tensor.type().has_rank(4) && b.tensor.type().has_rank(4) &&
         a.tensor.type().size(a.length_axis()) == b.tensor.type().size(b.length_axis());
}

/// Puts the past before the new keys and values, and sets the outputs that hand both on.
void extend_cache(NodeImport& node, Attention& attention, Reach& reach) {
  const std::optional<Formula> past_keys = optional_term(node, 4);
  const std::optional<Formula> past_values = optional_term(node, 5);
  if (past_keys.has_value() != past_values.has_value()) {
    node.invalid("past_key and past_value must be given together");
  }
  if (const std::optional<Formula> valid_keys = optional_term(node, 6)) {
    reach.valid_keys = valid_keys->unsqueeze({1, 2, 3});
    reach.offset = *reach.valid_keys - attention.q.length();
  }
  if (past_keys && past_values) {
    attention.k = {concat({*past_keys, attention.k.by_head()}, 2)};
    attention.v = {concat({*past_values, attention.v.by_head()}, 2)};
    reach.offset = past_keys->size(2);
  }
  if (node.has_output(1)) node.set_output(1, attention.k.by_head());
  if (node.has_output(2)) node.set_output(2, attention.v.by_head());
}

void import_attention(NodeImport& node) {
  Attention attention{{.zero_masked_rows = true},
                      read_heads(node, 0, "q_num_heads"),
                      read_heads(node, 1, "kv_num_heads"),
                      read_heads(node, 2, "kv_num_heads")};
  attention.softcap = std::max(node.real("softcap", 0.0F), 0.0F);
  Reach reach{node.flag("is_causal"), node.integer("left_window_size", -1),
              node.integer("right_window_size", -1)};
  if (reach.left < -1 || reach.right < -1) node.invalid("a window size must be at least -1");
  const int64_t shown_stage = node.integer("qk_matmul_output_mode", 0);
  if (shown_stage < 0 || shown_stage > 3) node.invalid("qk_matmul_output_mode must be 0 to 3");
  const ElementType given = node.input(0).element();
  const bool precise = node.element("softmax_precision", f32) == f64 || given == f64;
  const ElementType element = precise ? f64 : f32;
  const bool in_stages = precise || node.has_output(3);

  attention.causal = reach.causal && !in_stages && node.optional_input(6) == nullptr &&
                     same_length(attention.q, attention.k);
  reach.causal &= !attention.causal;
  extend_cache(node, attention, reach);
  attention.scale =
      node.has("scale") ? node.real("scale") : default_scale(attention.q.tensor, element);
  attention.mask =
      within_reach(read_mask(node, attention.k, element), reach, attention.q, attention.k);
  attention.mask_hides = reach.is_bounded() && attention.mask->element() != boolean;

  Formula::List stages;
  const Formula result = in_stages ? attend_in_stages(attention, element, stages)
                                   : attend(attention.q, attention.k, attention.v, attention);
  node.set_output((attention.q.by_token ? result.merge_axes(2) : result).cast(given));
  if (node.has_output(3)) node.set_output(3, stages[shown_stage].cast(given));
}

void import_rotary_embedding(NodeImport& node) {
  const Heads heads = read_heads(node, 0, "num_heads");
  const std::optional<Formula> positions = optional_term(node, 3);
  const bool interleaved = node.flag("interleaved");
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  if (width < 0 || width % 2 != 0) node.invalid("it cannot rotate {} elements in pairs", width);

  const auto table = [&](size_t index) {
    const Formula pairs = input_term(node, index);
    return (positions ? pairs.gather(*positions) : pairs).unsqueeze({heads.by_token ? 2 : 1});
  };
  const Formula result = rotated(heads.tensor, table(1), table(2), interleaved, width);
  node.set_output(heads.by_token ? result.merge_axes(2) : result);
}

void import_tensor_scatter(NodeImport& node) {
  const Formula cache = input_term(node, 0);
  const Formula update = input_term(node, 1);
  const auto axis =
      static_cast<int64_t>(node.axis_in(node.integer("axis", -2), node.rank_of(cache)));
  if (axis == 0) node.invalid("the sequence axis cannot be the batch axis");

  // Each update goes to a pair of indices: the axes before the sequence as one, and a position.
  const Formula rows = cache.merge_axes(0, axis);
  const Formula row = rows.size(0).iota().unsqueeze({1, 2});
  Formula position = update.size(axis).iota().unsqueeze({1});
  if (const std::optional<Formula> starts = optional_term(node, 2)) {
    position = position + starts->gather(row / cache.shape(1, axis).apply(Op::reduce_prod));
  }
  if (node.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    position = position.apply(Op::mod, {cache.size(axis)});
  }
  const Formula::List each = {rows.size(0), update.size(axis), 1};
  const Formula indices = concat({row.expand(each), position.expand(each)}, 2);
  node.set_output(
      rows.apply(Op::scatter_nd, {indices, update.merge_axes(0, axis)}).reshape({cache.shape()}));
}

}  // namespace

float default_scale(Formula& queries, ElementType element) {
  const Type& type = queries.type();
  if (type.has_rank(4) && type.size(3).is_constant() && element == f32) {
    return static_cast<float>(1 / std::sqrt(type.size(3).value()));
  }
  queries = queries.cast(element) / queries.size(3).cast(element).apply(Op::sqrt);
  return 1;
}

Formula attend(const Heads& q, const Heads& k, const Heads& v, const Scoring& scoring) {
  Formula::List operands = {q.tensor.cast(f32), k.tensor.cast(f32), v.tensor.cast(f32)};
  if (scoring.mask) operands.push_back(*scoring.mask);
  return emit(Op::attention, operands,
              {{"scale", scoring.scale},
               {"softcap", scoring.softcap},
               {"causal", scoring.causal},
               {"zero_masked_rows", scoring.zero_masked_rows},
               {"mask_hides", scoring.mask_hides},
               {"q_by_token", q.by_token},
               {"k_by_token", k.by_token},
               {"v_by_token", v.by_token},
               {"result_by_token", q.by_token}});
}

Formula rotated(const Formula& x, const Formula& cos, const Formula& sin, bool interleaved,
                int64_t width) {
  // The primitive wants an entry for each element.
  const auto doubled = [&](const Formula& table) {
    const Formula pairs = table.cast(f32);
    if (!interleaved) return concat({pairs, pairs}, 3);
    const Formula single = pairs.unsqueeze({4});
    return concat({single, single}, 4).merge_axes(3);
  };
  const bool whole = width == 0 || (x.type().ranked() && x.type().size(3) == width);
  const Formula end = x.integers({width});
  const Formula part = (whole ? x : x.slice(3, 0, end)).cast(f32);
  const Formula turned =
      emit(Op::rotary, {part, doubled(cos), doubled(sin)}, {{"interleaved", interleaved}})
          .cast(x.element());
  return whole ? turned : concat({turned, x.slice(3, end)}, 3);
}

std::vector<Importer> attention_importers() {
  return {
      {domain::onnx, "Attention", 23, import_attention},
      {domain::onnx, "RotaryEmbedding", 23, import_rotary_embedding},
      {domain::onnx, "TensorScatter", 24, import_tensor_scatter},
  };
}

}  // namespace pith
