// RNN, GRU and LSTM: for each direction a primitive, or where none fits a loop over the steps.
#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/activation.h"
#include "converter/onnx/importers/operands.h"
#include "converter/ports/names.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

namespace operand {
enum : size_t { x, weights, recurrence, bias, lengths, first_state, peepholes = 7 };
}  // namespace operand

struct KnownFunction {
  std::string_view name;
  /// It is `none` for those that take several primitives.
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

/// An entry of the attribute `activations`.
struct GateFunction {
  Formula operator()(const Formula& x) const {
    if (name == "affine") return x * alpha + beta;
    if (name == "scaledtanh") return (x * beta).activate(Activation::tanh) * alpha;
    if (name == "softsign") return softsign(x);
    if (name == "thresholdedrelu") return where(x > alpha, x, 0);
    return x.activate(known_function(name).activation, alpha, beta);
  }

  /// The name is in lower case.
  std::string name;
  float alpha = 0;
  float beta = 0;
};

/// The values of a list attribute go in turn to the functions that take such a parameter.
struct ParameterQueue {
  float take(std::optional<float> fallback) {
    return fallback && next < values.size() ? values[next++] : fallback.value_or(0);
  }

  std::vector<float> values;
  size_t next = 0;
};

/// Returns the node's functions for all directions in turn, or `usual` for each if it names none.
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
    name = lower_case(name);
    const KnownFunction& known = known_function(name);
    functions.push_back({name, alphas.take(known.alpha), betas.take(known.beta)});
  }
  return functions;
}

/// Multiplies x [..., K] by weights [N, K], and adds a bias.
Formula linear(const Formula& x, const Formula& weights, const std::optional<Formula>& bias) {
  if (x.element() == ElementType::f32) {
    return x.apply(Op::dense, bias ? Formula::List{weights, *bias} : Formula::List{weights});
  }
  const Formula product = matmul(x, weights, {{"transpose_b", true}});
  return bias ? product + *bias : product;
}

/// The parameters of one direction, and its step in elementary operators.
struct Cell {
  /// Returns x times the weights, plus their half of the bias.
  Formula project(const Formula& x) const {
    return linear(x, weights,
                  bias ? std::optional(bias->slice(0, 0, weights.size(0))) : std::nullopt);
  }

  // Each step maps the states, hidden first, to the next ones. `inputs` is one step's projected x.

  Formula::List rnn_step(const Formula& inputs, const Formula::List& states) const {
    return {activate(0, inputs + recur(states[0], 0, 1))};
  }

  Formula::List gru_step(const Formula& inputs, const Formula::List& states) const {
    const Formula& hidden = states[0];
    const Formula both = activate(0, gates(inputs, 0, 2) + recur(hidden, 0, 2));
    const Formula update = gates(both, 0);
    const Formula reset = gates(both, 1);
    const Formula carried =
        linear_before_reset ? reset * recur(hidden, 2, 1) : recur(reset * hidden, 2, 1);
    return {(1 - update) * activate(1, gates(inputs, 2) + carried) + update * hidden};
  }

  Formula::List lstm_step(const Formula& inputs, const Formula::List& states) const {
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

  Formula weights;
  Formula recurrence;
  std::optional<Formula> bias;
  std::optional<Formula> peepholes;
  std::vector<GateFunction> functions;
  std::optional<float> clip;
  bool linear_before_reset = false;
  bool input_forget = false;

 private:
  /// Returns `count` gates from `first` on, of something that has all gates along this axis.
  Formula gates(const Formula& all, int64_t first, int64_t count = 1, int64_t axis = -1) const {
    const Formula width = recurrence.size(1);
    return all.slice(axis, width * first, width * (first + count));
  }

  /// Returns the hidden state times those gates' recurrence, plus their part of its bias.
  Formula recur(const Formula& hidden, int64_t first, int64_t count) const {
    std::optional<Formula> own_bias;
    if (bias) own_bias = gates(bias->slice(0, weights.size(0)), first, count);
    return linear(hidden, gates(recurrence, first, count, 0), own_bias);
  }

  Formula activate(size_t function, const Formula& x) const {
    return functions[function](clip ? x.activate(Activation::clamp, -*clip, *clip) : x);
  }
};

struct CellKind {
  int64_t gates;
  size_t states;
  std::vector<std::string> usual_functions;
  Formula::List (Cell::*step)(const Formula& inputs, const Formula::List& states) const;
  std::optional<Op> primitive = {};
};

/// One direction over a whole sequence, x being [steps, batch, I].
struct Pass {
  bool fits_primitive() const {
    return kind.primitive && x.element() == ElementType::f32 && !lengths && !cell.peepholes &&
           !cell.clip && !cell.input_forget &&
           std::ranges::equal(cell.functions, kind.usual_functions, {}, &GateFunction::name);
  }

  /// These two give every step's output, then the last states.
  Values run_primitive() const {
    Values operands = {x, cell.weights, cell.recurrence};
    operands.push_back(cell.bias ? &cell.bias->value() : nullptr);
    for (const auto& state : states) operands.push_back(state ? &state->value() : nullptr);
    Attributes attributes = {{"reverse", reverse}};
    if (cell.linear_before_reset) attributes.set({"linear_before_reset", true});
    return x.builder().emit_all(*kind.primitive, operands, attributes);
  }

  Values run_loop() const {
    Builder& builder = x.builder();
    const Formula zeros = x.scalar(0).expand({x.size(1), cell.recurrence.size(1)});
    Values initial;
    for (const auto& state : states) initial.push_back(&state.value_or(zeros).value());
    const Formula inputs = cell.project(x);
    const Formula steps = x.size(0).squeeze({0});
    Value& always = builder.scalar(ElementType::boolean, 1);
    const auto step = [&](Builder& body, Value& iteration, const Values& state) {
      const Formula time =
          reverse ? -Formula(body, iteration) + (steps - 1) : Formula(body, iteration);
      return advance(inputs.within(body).gather(time), time, state, always);
    };
    Values results = builder.emit_loop(&steps.value(), always, initial, step);
    std::ranges::rotate(results, results.end() - 1);
    if (reverse) results[0] = &builder.slice(*results[0], 0, -1, INT64_MIN, -1);
    if (!lengths) return results;
    // A sequence without steps has no last state, and reports zeros.
    for (Value*& last : std::span(results).subspan(1)) {
      last = &where(*lengths > 0, x.with(*last), 0).value();
    }
    return results;
  }

  /// Beyond its length, a sequence keeps its states and puts out zeros.
  Builder::Iteration advance(const Formula& inputs, const Formula& time, const Values& state,
                             Value& keep_going) const {
    Formula::List previous;
    for (Value* value : state) previous.push_back(inputs.with(*value));
    const Formula::List next = (cell.*kind.step)(inputs, previous);
    const std::optional<Formula> is_live = lengths ? std::optional(time < *lengths) : std::nullopt;
    const auto masked = [&](const Formula& value, const Formula& otherwise) {
      return &(is_live ? where(*is_live, value, otherwise) : value).value();
    };
    Builder::Iteration iteration{.keep_going = &keep_going};
    for (size_t i = 0; i < next.size(); ++i)
      iteration.state.push_back(masked(next[i], previous[i]));
    iteration.rows = {masked(next[0], 0)};
    return iteration;
  }

  const CellKind& kind;
  Cell cell;
  Formula x;
  /// [batch, 1]
  std::optional<Formula> lengths;
  std::vector<std::optional<Formula>> states;
  bool reverse;
};

/// Whether every sequence surely runs over all steps, as exporters say where there is no padding.
bool are_full_lengths(const Value& lengths, const Type& x) {
  const Node* expand = lengths.producer(Op::expand);
  const auto sizes = contents_of(expand != nullptr ? expand->input(0) : lengths);
  return sizes && x.has_rank(3) && std::ranges::count(*sizes, x.size(0)) == std::ssize(*sizes);
}

/// Whether each direction runs backwards.
std::vector<bool> read_reversals(NodeImport& node) {
  // The first schema of GRU misspells its default.
  if (node.text("direction", "") == "foward") return {false};
  return node.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
}

class RecurrentImport {
 public:
  RecurrentImport(NodeImport& node, CellKind kind)
      : node_(node),
        kind_(std::move(kind)),
        reversals_(read_reversals(node)),
        functions_(read_gate_functions(node, kind_.usual_functions, reversals_.size())),
        batch_first_(node.flag("layout")),
        x_(swapped_if_batch_first(widened(input_term(node, operand::x)))) {
    // It only says whether Y may be left out.
    if (node.opset() < 7) node.ignore("output_sequence");
    check_shapes();
  }

  void run() {
    std::vector<Values> results;
    for (size_t direction = 0; direction < reversals_.size(); ++direction) {
      const Pass pass = read_pass(direction);
      results.push_back(pass.fits_primitive() ? pass.run_primitive() : pass.run_loop());
    }
    for (size_t output = 0; output <= kind_.states; ++output) {
      if (!node_.has_output(output)) continue;
      const int64_t axis = (output == 0 ? 1 : 0) + (batch_first_ ? 1 : 0);
      Formula::List parts;
      for (const Values& own : results) {
        const Formula part = x_.with(*own[output]);
        parts.push_back((output == 0 ? swapped_if_batch_first(part) : part).unsqueeze({axis}));
      }
      node_.set_output(output, concat(parts, axis).cast(node_.input(operand::x).element()));
    }
  }

 private:
  Formula swapped_if_batch_first(const Formula& x) const {
    return batch_first_ ? x.transpose({1, 0, 2}) : x;
  }

  void check_shapes() const {
    expect_rank(node_.input(operand::x), 3, "the input");
    expect_rank(node_.input(operand::weights), 3, "the weight tensor");
    const Value& recurrence = node_.input(operand::recurrence);
    expect_rank(recurrence, 3, "the recurrence");
    const int64_t stated = node_.integer("hidden_size", 0);
    if (!recurrence.type.ranked()) return;
    const Size width = recurrence.type.size(2);
    if (equal(recurrence.type.size(0), std::ssize(reversals_)).fails() ||
        equal(recurrence.type.size(1), width * kind_.gates).fails() ||
        (stated != 0 && equal(width, stated).fails())) {
      throw TypeError("the recurrence {} does not fit the direction, {} gates and hidden_size",
                      to_string(recurrence.type), kind_.gates);
    }
  }

  /// Returns one direction's part of an operand.
  std::optional<Formula> part_of(size_t index, size_t direction, int64_t axis = 0) const {
    const std::optional<Formula> whole = optional_term(node_, index);
    if (!whole) return std::nullopt;
    return widened(reversals_.size() == 1 ? whole->squeeze({axis}) : whole->at(axis, direction));
  }

  Cell read_cell(size_t direction) const {
    const auto functions = functions_.begin() + direction * kind_.usual_functions.size();
    const bool is_lstm = kind_.primitive == Op::lstm;
    return {.weights = *part_of(operand::weights, direction),
            .recurrence = *part_of(operand::recurrence, direction),
            .bias = part_of(operand::bias, direction),
            .peepholes = is_lstm ? part_of(operand::peepholes, direction) : std::nullopt,
            .functions = {functions, functions + kind_.usual_functions.size()},
            .clip = node_.has("clip") ? std::optional(node_.real("clip")) : std::nullopt,
            .linear_before_reset = kind_.primitive == Op::gru && node_.flag("linear_before_reset"),
            .input_forget = is_lstm && node_.flag("input_forget")};
  }

  Pass read_pass(size_t direction) const {
    Pass pass{
        .kind = kind_, .cell = read_cell(direction), .x = x_, .reverse = reversals_[direction]};
    if (const auto lengths = optional_term(node_, operand::lengths);
        lengths && !are_full_lengths(*lengths, x_.type())) {
      pass.lengths = lengths->cast(ElementType::i64).reshape({x_.size(1), 1});
    }
    for (size_t state = 0; state < kind_.states; ++state) {
      pass.states.push_back(part_of(operand::first_state + state, direction, batch_first_ ? 1 : 0));
    }
    return pass;
  }

  NodeImport& node_;
  CellKind kind_;
  /// Whether each direction runs backwards.
  std::vector<bool> reversals_;
  std::vector<GateFunction> functions_;
  bool batch_first_;
  Formula x_;
};

void import_rnn(NodeImport& node) {
  RecurrentImport(node, {1, 1, {"tanh"}, &Cell::rnn_step}).run();
}

void import_gru(NodeImport& node) {
  RecurrentImport(node, {3, 1, {"sigmoid", "tanh"}, &Cell::gru_step, Op::gru}).run();
}

void import_lstm(NodeImport& node) {
  RecurrentImport(node, {4, 2, {"sigmoid", "tanh", "tanh"}, &Cell::lstm_step, Op::lstm}).run();
}

}  // namespace

std::vector<Importer> recurrent_importers() {
  return {
      {domain::onnx, "GRU", 1, import_gru},
      {domain::onnx, "LSTM", 1, import_lstm},
      {domain::onnx, "RNN", 1, import_rnn},
  };
}

}  // namespace pith
