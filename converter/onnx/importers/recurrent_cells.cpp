#include "converter/onnx/importers/recurrent_cells.h"

#include <algorithm>
#include <cctype>

#include "converter/onnx/importers/activation.h"

namespace pith {
namespace {

struct KnownFunction {
  std::string_view name;
  /// `none` for those that take several primitives.
  Activation activation;
  /// The defaults of the parameters that it takes.
  std::optional<float> alpha = {};
  std::optional<float> beta = {};
};

constexpr KnownFunction known_functions[] = {
    {"affine", Activation::none, 1, 0},
    {"elu", Activation::elu, 1},
    {"hardsigmoid", Activation::hard_sigmoid, 0.2F, 0.5F},
    {"leakyrelu", Activation::leaky_relu, 0.01F},
    {"relu", Activation::relu},
    {"scaledtanh", Activation::none, 1, 1},
    {"sigmoid", Activation::sigmoid},
    {"softplus", Activation::softplus},
    {"softsign", Activation::none},
    {"tanh", Activation::tanh},
    {"thresholdedrelu", Activation::none, 1},
};

const KnownFunction& known_function(std::string_view name) {
  const auto* known = std::ranges::find(known_functions, name, &KnownFunction::name);
  if (known == std::end(known_functions)) {
    throw Error(ErrorKind::invalid, "there is no activation '{}'", name);
  }
  return *known;
}

/// The values of a list attribute go in turn to the functions that take such a parameter.
struct ParameterQueue {
  float take(std::optional<float> fallback) {
    return fallback && next < values.size() ? values[next++] : fallback.value_or(0);
  }

  std::vector<float> values;
  size_t next = 0;
};

/// x [..., K] by weights [N, K], plus a bias.
Formula linear(const Formula& x, const Formula& weights, const std::optional<Formula>& bias) {
  if (x.element() == ElementType::f32) {
    return x.apply(Op::dense, bias ? Formula::List{weights, *bias} : Formula::List{weights});
  }
  const Formula product = matmul(x, weights, {{"transpose_b", true}});
  return bias ? product + *bias : product;
}

}  // namespace

Formula GateFunction::operator()(const Formula& x) const {
  if (name == "affine") return x * alpha + beta;
  if (name == "scaledtanh") return (x * beta).activate(Activation::tanh) * alpha;
  if (name == "softsign") return softsign(x);
  if (name == "thresholdedrelu") return where(x > alpha, x, 0);
  return x.activate(known_function(name).activation, alpha, beta);
}

std::vector<GateFunction> read_gate_functions(NodeImport& node,
                                              const std::vector<std::string>& usual,
                                              size_t directions) {
  std::vector<std::string> names = node.texts("activations", {});
  const size_t count = usual.size() * directions;
  if (names.empty()) {
    while (names.size() < count) names.insert(names.end(), usual.begin(), usual.end());
  }
  // RNN's own default lists both directions, whether or not there are two.
  if (names.size() != count && names.size() != 2 * usual.size()) {
    node.invalid("{} activations are needed, not {}", count, names.size());
  }
  ParameterQueue alphas{node.reals("activation_alpha", {})};
  ParameterQueue betas{node.reals("activation_beta", {})};
  std::vector<GateFunction> functions;
  for (std::string& name : names) {
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    const KnownFunction& known = known_function(name);
    functions.push_back({name, alphas.take(known.alpha), betas.take(known.beta)});
  }
  return functions;
}

Formula Cell::project(const Formula& x) const {
  return linear(x, weights,
                bias ? std::optional(bias->slice(0, 0, weights.size(0))) : std::nullopt);
}

Formula Cell::gates(const Formula& all, int64_t first, int64_t count, int64_t axis) const {
  const Formula width = recurrence.size(1);
  return all.slice(axis, width * first, width * (first + count));
}

Formula Cell::recur(const Formula& hidden, int64_t first, int64_t count) const {
  std::optional<Formula> own_bias;
  if (bias) own_bias = gates(bias->slice(0, weights.size(0)), first, count);
  return linear(hidden, gates(recurrence, first, count, 0), own_bias);
}

Formula Cell::activate(size_t function, const Formula& x) const {
  return functions[function](clip ? x.activate(Activation::clamp, -*clip, *clip) : x);
}

Formula::List Cell::rnn_step(const Formula& inputs, const Formula::List& states) const {
  return {activate(0, inputs + recur(states[0], 0, 1))};
}

Formula::List Cell::gru_step(const Formula& inputs, const Formula::List& states) const {
  const Formula& hidden = states[0];
  const Formula both = activate(0, gates(inputs, 0, 2) + recur(hidden, 0, 2));
  const Formula update = gates(both, 0);
  const Formula reset = gates(both, 1);
  const Formula carried =
      linear_before_reset ? reset * recur(hidden, 2, 1) : recur(reset * hidden, 2, 1);
  return {(1 - update) * activate(1, gates(inputs, 2) + carried) + update * hidden};
}

Formula::List Cell::lstm_step(const Formula& inputs, const Formula::List& states) const {
  const Formula sums = inputs + recur(states[0], 0, 4);
  const auto gate = [&](int64_t index, const Formula& cell) {
    const Formula sum = gates(sums, index);
    return activate(0, peepholes ? sum + cell * gates(*peepholes, index) : sum);
  };
  const Formula input = gate(0, states[1]);
  const Formula forget = input_forget ? 1 - input : gate(2, states[1]);
  const Formula cell = forget * states[1] + input * activate(1, gates(sums, 3));
  return {gate(1, cell) * functions[2](cell), cell};
}

}  // namespace pith
