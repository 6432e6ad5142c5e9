// RNN, GRU and LSTM: for each direction a primitive, or where none fits a loop over the steps.
#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/recurrent_cells.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

namespace operand {
enum : size_t { x, weights, recurrence, bias, lengths, first_state, peepholes = 7 };
}  // namespace operand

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

  /// One direction's part of an operand.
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
  /// For each direction.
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
