// The layers of recurrent language models, which hand a state from one run to the next.

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

using enum ElementType;

int64_t positive_integer(NodeImport& node, std::string_view name,
                         std::optional<int64_t> fallback = {}) {
  const int64_t number = node.integer(name, fallback);
  if (number < 1 || number > INT32_MAX) node.invalid("{} cannot be {}", name, number);
  return number;
}

struct HeadCounts {
  explicit HeadCounts(NodeImport& node)
      : queries(positive_integer(node, "q_num_heads")),
        keys(positive_integer(node, "kv_num_heads")),
        states(keys) {
    if (queries % keys != 0) node.invalid("q_num_heads must be a multiple of kv_num_heads");
    if (node.integer("v_num_heads", 0) == 0) return;
    states = positive_integer(node, "v_num_heads");
    if (queries != keys || states % keys != 0) {
      node.invalid("v_num_heads must be a multiple of kv_num_heads, and q_num_heads equal to that");
    }
  }

  int64_t queries;
  int64_t keys;
  int64_t states;
};

/// An operand [batch, tokens, heads * width] as [batch, tokens, heads, width], in float32.
Formula read_heads(NodeImport& node, size_t index, int64_t heads) {
  const Formula x = input_term(node, index);
  expect_rank(x, 3, "an operand with packed heads");
  return x.cast(f32).split_axis(2, x.integers({heads}));
}

/// Each is [batch, tokens, state heads, rows, columns], or broadcasts to that.
struct Tokens {
  /// A row for each query head that reads the state.
  Formula queries;
  /// One row each.
  Formula keys;
  Formula values;
  /// A column of factors for the state's rows.
  std::optional<Formula> decays = {};
  std::optional<Formula> rates = {};
};

Tokens read_tokens(NodeImport& node) {
  const HeadCounts heads(node);
  const auto for_each_state = [&](const Formula& x) {
    if (heads.states == heads.keys) return x;
    const int64_t sharing = heads.states / heads.keys;
    return x.gather(x.integers(consecutive(0, heads.states)) / sharing, 2);
  };
  const Formula queries = read_heads(node, 0, heads.queries);
  Tokens tokens = {.queries = for_each_state(queries.split_axis(2, queries.integers({heads.keys}))),
                   .keys = for_each_state(read_heads(node, 1, heads.keys)).unsqueeze({3}),
                   .values = read_heads(node, 2, heads.states).unsqueeze({3})};
  const auto [is_gated, is_delta] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}},
                                                         {"linear", {false, false}}});
  if (is_gated) tokens.decays = read_heads(node, 4, heads.states).apply(Op::exp).unsqueeze({4});
  if (is_delta) tokens.rates = input_term(node, 5).cast(f32).unsqueeze({3, 4});
  return tokens;
}

/// The state [batch, heads, key width, value width] after one more token.
Formula updated(Formula state, const Tokens& tokens, const Formula& time) {
  const auto now = [&](const Formula& all) { return all.within(time.builder()).gather(time, 1); };
  const Formula key = now(tokens.keys);
  Formula value = now(tokens.values);
  if (tokens.decays) state = state * now(*tokens.decays);
  if (tokens.rates) value = (value - matmul(key, state)) * now(*tokens.rates);
  return state + key.transpose({0, 1, 3, 2}) * value;
}

void import_linear_attention(NodeImport& node) {
  node.ignore("chunk_size");
  const Tokens tokens = read_tokens(node);
  const Formula& queries = tokens.queries;
  const float given_scale = node.real("scale", 0);
  const Formula scale = given_scale != 0 ? queries.scalar(given_scale)
                                         : 1 / queries.size(4).cast(f32).apply(Op::sqrt);
  const Formula state_shape =
      concat({queries.size(0), queries.size(2), queries.size(4), tokens.values.size(4)}, 0);
  const std::optional<Formula> past = optional_term(node, 3);
  const Formula first = past ? past->cast(f32) : queries.scalar(0).expand({state_shape});
  expect_rank(first, 4, "the past state");

  Builder& builder = node.builder();
  Value& always = builder.scalar(boolean, 1);
  const auto step = [&](Builder& body, Value& iteration, const Values& carried) {
    const Formula time(body, iteration);
    const Formula state = updated({body, *carried[0]}, tokens, time);
    Values rows = {matmul(queries.within(body).gather(time, 1), state)};
    if (node.has_output(2)) rows.push_back(&state.value());
    return Builder::Iteration{&always, {state}, rows};
  };
  Value& trips = queries.size(1).squeeze({0});
  const Values results = builder.emit_loop(&trips, always, {first}, step);

  // Without a token, the loop cannot tell its rows' shape.
  const auto batch_first = [&](Value* rows, const Formula& height) {
    return first.with(*rows)
        .reshape({queries.size(1), queries.size(0), queries.size(2), height, tokens.values.size(4)})
        .transpose({1, 0, 2, 3, 4});
  };
  const ElementType element = node.input(0).element();
  const ElementType state_element = past ? past->element() : element;
  node.set_output((batch_first(results[1], queries.size(3)).merge_axes(2) * scale).cast(element));
  node.set_output(1, builder.cast(*results[0], state_element));
  if (!node.has_output(2)) return;
  node.set_output(2, batch_first(results[2], queries.size(4)).cast(state_element));
}

void import_causal_conv_with_state(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula weights = input_term(node, 1);
  expect_rank(x, 3, "the input");
  expect_rank(weights, 3, "the weight tensor");
  const int64_t dilation = positive_integer(node, "dilation", 1);
  const auto activation = node.choice<Activation>(
      "activation",
      {{"none", Activation::none}, {"silu", Activation::silu}, {"swish", Activation::silu}});
  const std::optional<Formula> past = optional_term(node, 3);
  const Formula history =
      past ? concat({*past, x}, 2) : x.pad(2, (weights.size(2) - 1) * dilation, 0);
  if (node.has_output(1)) node.set_output(1, history.slice(2, x.size(2)));

  const Formula samples = to_channels_last(widened(history), 1);
  const Formula taps = to_channels_last(widened(weights), 1);
  Formula y = samples;
  if (taps.type().ranked() && taps.type().size(0).is_constant()) {
    y = samples.apply(
        Op::conv, {taps},
        {{"groups", taps.type().size(0).value()}, {"dilations", std::vector{dilation}}});
  } else {
    // The number of groups is an attribute, so it cannot wait for the run.
    const Formula places = x.positions(2).unsqueeze({1}) + taps.positions(1) * dilation;
    y = (samples.gather(places, 1) * taps.transpose({2, 1, 0})).sum(2);
  }
  if (const std::optional<Formula> bias = optional_term(node, 2)) y = y + widened(*bias);
  if (activation != Activation::none) y = y.activate(activation);
  node.set_output(to_channels_first(y, 1).cast(x.element()));
}

}  // namespace

std::vector<Importer> linear_attention_importers() {
  return {
      {domain::onnx, "CausalConvWithState", 27, import_causal_conv_with_state},
      {domain::onnx, "LinearAttention", 27, import_linear_attention},
  };
}

}  // namespace pith
