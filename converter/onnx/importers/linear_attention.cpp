// The layers of recurrent language models, which hand a state from one run to the next.
#include <algorithm>
#include <utility>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

using enum ElementType;

/// Each state has its own head of values. It is read by several heads of queries, or shares one.
struct HeadCounts {
  explicit HeadCounts(NodeImport& node)
      : queries(read_count(node, "q_num_heads")), states(read_count(node, "kv_num_heads")) {
    if (node.integer("v_num_heads", 0) != 0) {
      const int64_t keys = std::exchange(states, read_count(node, "v_num_heads"));
      if (queries != keys || states % keys != 0) {
        node.invalid(
            "v_num_heads must be a multiple of kv_num_heads, and q_num_heads equal to that");
      }
    }
    if (queries % states != 0 && states % queries != 0) {
      node.invalid("one of q_num_heads and kv_num_heads must be a multiple of the other");
    }
  }

  int64_t queries;
  int64_t states;
};

/// How many of the last tokens' states com.microsoft's operators hand on, along a new first axis.
/// With 0 there is only the last state, and no such axis.
int64_t read_state_window(NodeImport& node) {
  return node.integer("state_window", 0) == 0 ? 0 : read_count(node, "state_window");
}

std::optional<Formula> read_past_state(NodeImport& node) {
  const std::optional<Formula> past = optional_term(node, 3);
  return past && read_state_window(node) > 0 ? past->at(0, -1) : past;
}

/// Returns the last `window` entries of axis 0, after zeros if there are fewer.
Formula last_states(const Formula& states, int64_t window) {
  return states.pad(0, states.integers({window}) - states.size(0), 0);
}

/// Reads an operand [batch, tokens, heads * width] as [batch, tokens, heads, width], in float32.
Formula read_heads(NodeImport& node, size_t index, const Formula& heads) {
  const Formula x = input_term(node, index);
  expect_rank(x, 3, "an operand with packed heads");
  return x.cast(f32).split_axis(2, heads);
}

/// Each is [batch, tokens, state heads, rows, columns], or broadcasts to that.
struct Tokens {
  /// A row for each query head that reads the state.
  Formula queries;
  /// Keys and values have one row each.
  Formula keys;
  Formula values;
  /// A column of factors for the state's rows.
  std::optional<Formula> decays = {};
  std::optional<Formula> rates = {};
};

/// Repeats each entry of axis 2, so that there is one for each state.
Formula for_each_state(const Formula& x, int64_t states) {
  const std::optional<int64_t> heads =
      x.type().ranked() ? x.type().size(2).constant() : std::nullopt;
  if (heads == states) return x;
  if (heads && (*heads == 0 || states % *heads != 0)) {
    throw TypeError("{} heads of values cannot share {} of keys", states, *heads);
  }
  const Formula count = x.integers({states});
  return x.gather(count.iota() / (count / x.size(2)), 2);
}

Tokens read_tokens(NodeImport& node) {
  const HeadCounts heads(node);
  const auto count = [&](int64_t number) { return input_term(node, 0).integers({number}); };
  const Formula queries = read_heads(node, 0, count(heads.queries));
  const Formula groups = queries.split_axis(2, count(std::min(heads.queries, heads.states)));
  // No attribute counts the heads of keys, which are as wide as those of queries.
  const Formula keys = read_heads(node, 1, input_term(node, 1).size(2) / queries.size(3));
  Tokens tokens = {.queries = for_each_state(groups, heads.states),
                   .keys = for_each_state(keys, heads.states).unsqueeze({3}),
                   .values = read_heads(node, 2, count(heads.states)).unsqueeze({3})};
  const auto [is_gated, is_delta] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}},
                                                         {"linear", {false, false}}});
  for (const size_t gate : {4, 5}) node.ignore_input(gate);
  if (is_gated) {
    tokens.decays = read_heads(node, 4, count(heads.states)).apply(Op::exp).unsqueeze({4});
  }
  if (is_delta) tokens.rates = input_term(node, 5).cast(f32).unsqueeze({3, 4});
  return tokens;
}

/// Returns the state [batch, heads, key width, value width] after one more token.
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
  const int64_t window = read_state_window(node);
  const std::optional<Formula> past = read_past_state(node);
  const Formula first = past ? past->cast(f32) : queries.scalar(0).expand({state_shape});
  expect_rank(first, 4, "the past state");

  Builder& builder = node.builder();
  Value& always = builder.scalar(boolean, 1);
  const auto step = [&](Builder& body, Value& iteration, const Values& carried) {
    const Formula time(body, iteration);
    const Formula state = updated({body, *carried[0]}, tokens, time);
    Values rows = {matmul(queries.within(body).gather(time, 1), state)};
    if (node.has_output(2) || window > 0) rows.push_back(&state.value());
    return Builder::Iteration{&always, {state}, rows};
  };
  Value& trips = queries.size(1).squeeze({0});
  const Values results = builder.emit_loop(&trips, always, {first}, step);

  // Without a token, the loop cannot tell its rows' shape.
  const auto by_token = [&](Value* rows, const Formula& height) {
    return first.with(*rows).reshape(
        {queries.size(1), queries.size(0), queries.size(2), height, tokens.values.size(4)});
  };
  const auto batch_first = [](const Formula& x) { return x.transpose({1, 0, 2, 3, 4}); };
  const ElementType element = node.input(0).element();
  const auto states = [&] { return by_token(results[2], queries.size(4)); };
  const Formula y = batch_first(by_token(results[1], queries.size(3))).merge_axes(2) * scale;
  const Formula present = window > 0 ? last_states(states(), window) : first.with(*results[0]);
  const ElementType state_element = past ? past->element() : element;
  node.set_output(y.cast(element));
  node.set_output(1, present.cast(state_element));
  if (node.has_output(2)) node.set_output(2, batch_first(states()).cast(state_element));
}

/// Computes the decays and rates of LinearAttention from their projections.
void import_linear_attention_gate(NodeImport& node) {
  const Formula a = input_term(node, 0);
  const Formula steps = (a.cast(f32) + input_term(node, 1)).activate(Activation::softplus);
  node.set_output((steps * input_term(node, 2)).cast(a.element()));
  node.ignore_input(3);
  if (!node.has_output(1)) return;
  node.set_output(1, input_term(node, 3).cast(f32).activate(Activation::sigmoid).cast(a.element()));
}

/// Imports the norm after such a layer, over each head of the packed last axis.
void import_gated_rms_norm(NodeImport& node) {
  using enum Activation;
  const Formula x = input_term(node, 0);
  const Formula scale = input_term(node, 1).cast(f32);
  const auto function = node.choice<Activation>(
      "activation", {{"silu", silu}, {"swish", silu}, {"sigmoid", sigmoid}});
  const Formula heads =
      x.cast(f32).reshape({x.shape(0, -1), x.size(-1) / scale.size(0), scale.size(0)});
  const Formula normalized =
      heads.apply(Op::rms_norm, {scale}, {{"axis", -1}, {"epsilon", node.real("epsilon", 1e-5F)}});
  const Formula gate = input_term(node, 2).cast(f32).activate(function);
  node.set_output((normalized.merge_axes(-2) * gate).cast(x.element()));
}

/// The result of a causal convolution, and its past followed by its input.
struct Convolved {
  Formula result;
  Formula history;
};

/// The input, the past and both results are [batch, channels, tokens].
Convolved convolve(NodeImport& node, const Formula& x, const std::optional<Formula>& past) {
  const Formula weights = input_term(node, 1);
  expect_rank(x, 3, "the input");
  expect_rank(weights, 3, "the weight tensor");
  const int64_t dilation = read_count(node, "dilation", 1);
  const auto activation = node.choice<Activation>(
      "activation",
      {{"none", Activation::none}, {"silu", Activation::silu}, {"swish", Activation::silu}});
  const Formula history =
      past ? concat({*past, x}, 2) : x.pad(2, (weights.size(2) - 1) * dilation, 0);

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
  return {to_channels_first(y, 1).cast(x.element()), history};
}

void import_causal_conv_with_state(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const auto [result, history] = convolve(node, x, optional_term(node, 3));
  if (node.has_output(1)) node.set_output(1, history.slice(2, x.size(2)));
  node.set_output(result);
}

/// Refuses the forms that only ONNX Runtime's CUDA kernel has.
void expect_plain_convolution(NodeImport& node) {
  const auto expect = [&](std::string_view name, int64_t plain) {
    if (node.integer(name, plain) == plain) return;
    node.unsupported("`{}` must be {}. Export the model for the CPU", name, plain);
  };
  expect("ndim", 1);
  expect("state_channels_last", -1);
  for (const std::string_view name :
       {"state_length", "state_update_capacity", "input_channels", "input_channel_offset"}) {
    expect(name, 0);
  }
}

// Under `channels_last`, the input and the states are [batch, tokens, channels...].
void import_microsoft_causal_conv(NodeImport& node) {
  expect_plain_convolution(node);
  const bool channels_last = node.flag("channels_last");
  const auto inner = [&](const Formula& x) {
    return channels_last ? to_channels_first(x.merge_axes(2), 1) : x;
  };
  const Formula x = input_term(node, 0);
  const auto outer = [&](const Formula& y) {
    return channels_last ? to_channels_last(y, 1).reshape({y.size(0), y.size(2), x.shape(2)}) : y;
  };
  const std::optional<Formula> past = read_past_state(node);
  const auto [result, history] = convolve(node, inner(x), past ? inner(*past) : past);
  node.set_output(outer(result));
  if (!node.has_output(1)) return;

  const Formula tokens = result.size(2);
  const int64_t window = read_state_window(node);
  if (window == 0) return node.set_output(1, outer(history.slice(2, tokens)));
  const int64_t token_axis = channels_last ? 1 : 2;
  const Formula starts = (tokens.iota() + 1).slice(0, -window).unsqueeze({1});
  const Formula states =
      outer(history).gather(starts + (history.size(2) - tokens).iota(), token_axis);
  const std::vector<int64_t> order = moving_axis(node.rank_of(states), token_axis, 0);
  node.set_output(1, last_states(states.transpose(order), window));
}

}  // namespace

std::vector<Importer> linear_attention_importers() {
  return {
      {domain::onnx, "CausalConvWithState", 27, import_causal_conv_with_state},
      {domain::onnx, "LinearAttention", 27, import_linear_attention},
      {domain::microsoft, "CausalConvWithState", 1, import_microsoft_causal_conv},
      {domain::microsoft, "GatedRMSNorm", 1, import_gated_rms_norm},
      {domain::microsoft, "LinearAttention", 1, import_linear_attention},
      {domain::microsoft, "LinearAttentionGate", 1, import_linear_attention_gate},
  };
}

}  // namespace pith
