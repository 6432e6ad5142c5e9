// One step of RNN, GRU and LSTM in elementary operators, for what the primitives do not cover.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/onnx/importers/terms.h"

namespace pith {

/// An entry of the attribute `activations`.
struct GateFunction {
  Formula operator()(const Formula& x) const;

  /// In lower case.
  std::string name;
  float alpha = 0;
  float beta = 0;
};

/// The node's functions for all directions in turn, or `usual` for each where it names none.
std::vector<GateFunction> read_gate_functions(NodeImport& node,
                                              const std::vector<std::string>& usual,
                                              size_t directions);

/// The parameters of one direction.
struct Cell {
  /// Each of these maps the states, hidden first, to the next ones. `inputs` is the product of one
  /// step's x with the weights, plus their bias.
  Formula::List rnn_step(const Formula& inputs, const Formula::List& states) const;
  Formula::List gru_step(const Formula& inputs, const Formula::List& states) const;
  Formula::List lstm_step(const Formula& inputs, const Formula::List& states) const;

  /// x times the weights, plus their half of the bias.
  Formula project(const Formula& x) const;

  Formula weights;
  Formula recurrence;
  std::optional<Formula> bias;
  std::optional<Formula> peepholes;
  std::vector<GateFunction> functions;
  std::optional<float> clip;
  bool linear_before_reset = false;
  bool input_forget = false;

 private:
  /// `count` gates from `first` on, of something that has all gates along this axis.
  Formula gates(const Formula& all, int64_t first, int64_t count = 1, int64_t axis = -1) const;
  /// The hidden state times those gates' recurrence, plus their part of its bias.
  Formula recur(const Formula& hidden, int64_t first, int64_t count) const;
  Formula activate(size_t function, const Formula& x) const;
};

}  // namespace pith
