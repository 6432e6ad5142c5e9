// Normalization, attention and recurrent cells, as products and sums.
#include <cmath>

#include "optimizer/decompose/decompositions.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

using enum ElementType;

/// Longer sequences run as a loop, which GPUs and NPUs do not take.
constexpr int64_t most_unrolled_steps = 16;

/// Returns the keys that the mask and causality let each query see.
std::optional<Formula> seen_keys(const Match& match, const Formula& q, const Formula& k) {
  std::optional<Formula> seen;
  if (match.has(3) && match[3].element() == boolean) {
    seen = match[3];
  } else if (match.has(3) && match.attributes.flag("mask_hides")) {
    seen = equals(match[3], -INFINITY).apply(Op::not_);
  }
  if (!match.attributes.flag("causal")) return seen;
  const Formula last_seen = (q.positions(2) + (k.size(2) - q.size(2))).unsqueeze({1});
  const Formula earlier = k.positions(2) <= last_seen;
  return seen ? *seen & earlier : earlier;
}

/// Whether a query has any key that is seen, and to whose score no -Inf is added.
Formula sees_any(std::optional<Formula> seen, const std::optional<Formula>& bias) {
  if (bias) seen = seen ? *seen & (*bias > -INFINITY) : *bias > -INFINITY;
  return seen->unsqueeze(consecutive(0, 4 - std::ssize(*seen->type().shape)))
      .reduce(Op::reduce_max, {3}, true);
}

/// One step of an LSTM or a GRU.
struct Cell {
  /// Takes `count` gates from `first` on, out of something that has all gates along this axis.
  Formula gates(const Formula& all, double first, double count = 1, int64_t axis = -1) const {
    const Formula width = all.with(match.node.input(2)).size(1);
    return all.slice(axis, width * first, width * (first + count));
  }

  /// Takes some gates' rows of a matrix. Those of a quantized one keep their integers.
  Formula gate_weights(const Formula& all, double first, double count) const {
    const Constant* matrix = all.value().constant();
    const Quantization* whole = matrix != nullptr ? matrix->quantization() : nullptr;
    if (whole == nullptr || whole->block[0] != 1) return gates(all, first, count, 0);
    const double width = static_cast<double>(matrix->shape()[0]) / gate_count();
    const auto rows = [&](const Constant& each) {
      return each.sliced(0, std::llround(first * width), std::llround(count * width));
    };
    Quantization part = *whole;
    part.integers = rows(part.integers);
    part.scales = rows(part.scales);
    if (part.zero_points) part.zero_points = rows(*part.zero_points);
    if (part.minimums) part.minimums = rows(*part.minimums);
    return all.constant(Constant::dequantized(std::move(part)));
  }

  /// Multiplies by some gates' weights (side 0) or recurrence (side 1), and adds their bias.
  Formula product(const Formula& x, size_t side, double first, double count) const {
    const bool is_whole = count == gate_count();
    const Formula matrix = x.with(match.node.input(1 + side));
    Formula::List operands = {is_whole ? matrix : gate_weights(matrix, first, count)};
    if (match.has(3)) {
      const double offset = side == 0 ? 0 : gate_count();
      operands.push_back(gates(x.with(match.node.input(3)), offset + first, count));
    }
    return x.apply(Op::dense, operands);
  }

  Formula::List step(const Formula& inputs, const Formula::List& states) const {
    const Formula& hidden = states[0];
    if (match.node.op() == Op::lstm) {
      const Formula sums = inputs + product(hidden, 1, 0, 4);
      const Formula open = gates(sums, 0, 3).activate(Activation::sigmoid);
      const Formula cell =
          gates(open, 2) * states[1] + gates(open, 0) * gates(sums, 3).activate(Activation::tanh);
      return {gates(open, 1) * cell.activate(Activation::tanh), cell};
    }
    const Formula open =
        (gates(inputs, 0, 2) + product(hidden, 1, 0, 2)).activate(Activation::sigmoid);
    const Formula update = gates(open, 0);
    const Formula carried = match.attributes.flag("linear_before_reset")
                                ? gates(open, 1) * product(hidden, 1, 2, 1)
                                : product(gates(open, 1) * hidden, 1, 2, 1);
    return {(1 - update) * (gates(inputs, 2) + carried).activate(Activation::tanh) +
            update * hidden};
  }

  double gate_count() const { return match.node.op() == Op::lstm ? 4 : 3; }

  const Match& match;
};

/// Returns every step's output, and then the last states.
Results run_steps(const Cell& cell, const Formula& inputs, Formula::List states) {
  const std::optional<int64_t> steps = inputs.type().size(0).constant();
  if (steps && *steps > 0 && *steps <= most_unrolled_steps) {
    Formula::List rows;
    for (int64_t step = 0; step < *steps; ++step) {
      states = cell.step(inputs.at(0, step), states);
      rows.push_back(states[0].unsqueeze({0}));
    }
    states.insert(states.begin(), concat(rows, 0));
    return states;
  }
  Builder& builder = inputs.builder();
  Value& always = builder.scalar(boolean, 1);
  Values initial;
  for (const Formula& state : states) initial.push_back(&state.value());
  Value& trips = length(inputs, 0);
  const Values results = builder.emit_loop(
      &trips, always, initial, [&](Builder& body, Value& step, const Values& current) {
        Formula::List now;
        for (Value* state : current) now.emplace_back(body, *state);
        Builder::Iteration iteration{&always};
        for (const Formula& next : cell.step(inputs.within(body).gather({body, step}), now)) {
          iteration.state.push_back(&next.value());
        }
        iteration.rows = {iteration.state[0]};
        return iteration;
      });
  Results formulas = {inputs.with(*results.back())};
  for (size_t index = 0; index < states.size(); ++index)
    formulas.push_back(inputs.with(*results[index]));
  return formulas;
}

}  // namespace

Results expand_norm(const Match& match) {
  const int64_t axis = axis_of(match.node);
  const std::vector<int64_t> axes = consecutive(axis, match.rank() - axis);
  const auto mean = [&](const Formula& x) { return x.reduce(Op::reduce_mean, axes, true); };
  const auto shaped = [&](size_t operand) {
    return match[operand].reshape({match[0].shape(axis)});
  };
  const Formula d = match.node.op() == Op::layer_norm ? match[0] - mean(match[0]) : match[0];
  Formula y = d * (mean(d * d) + match.attributes.real("epsilon")).apply(Op::pow, {-0.5});
  if (match.has(1)) y = y * shaped(1);
  if (match.has(2)) y = y + shaped(2);
  return {y};
}

Results expand_attention(const Match& match) {
  const auto by_head = [&](const Formula& x, std::string_view flag) {
    return match.attributes.flag(flag) ? swap_axes(x, 1, 2) : x;
  };
  const Formula q = by_head(match[0], "q_by_token") * match.attributes.real("scale");
  const Formula k = by_head(match[1], "k_by_token");
  const Formula v = by_head(match[2], "v_by_token");
  // The heads that share keys and values are stacked as further queries.
  const auto product = [&](const Formula& a, const Formula& b, const Attributes& attributes) {
    const Size own = a.type().size(1);
    const Size shared = b.type().size(1);
    if (own == shared || own == 1 || shared == 1) return matmul(a, b, attributes);
    const Formula groups = where(equals(a.size(1), 1), 1, b.size(1));
    const Formula each = a.size(1) / maximum(groups, 1);
    const Formula y =
        matmul(a.reshape({a.size(0), groups, each * a.size(2), a.size(3)}), b, attributes);
    return y.reshape({y.size(0), y.size(1) * each, a.size(2), y.size(3)});
  };

  Formula scores = product(q, k, {{"transpose_b", true}});
  if (const float cap = match.attributes.real("softcap"); cap != 0) {
    scores = (scores / cap).activate(Activation::tanh) * cap;
  }
  const auto fill = [&](bool is_first) {
    if (!match.has(4) || match.attributes.flag("fills_first") != is_first) return;
    const double filling = match.attributes.real("fill");
    scores = match.attributes.flag("keep_inverted") ? where(match[4], filling, scores)
                                                    : where(match[4], scores, filling);
  };
  fill(true);
  std::optional<Formula> bias;
  if (match.has(3) && match[3].element() != boolean) bias = match[3];
  if (bias) scores = scores + *bias;
  // Adding -Inf would not hide a score that is NaN or Inf.
  const std::optional<Formula> seen = seen_keys(match, q, k);
  if (seen) scores = where(*seen, scores, -INFINITY);
  fill(false);

  Formula weights = scores.apply(Op::softmax, {}, {{"axis", -1}});
  const bool zero_nan_weights = match.attributes.flag("zero_nan_weights");
  if (zero_nan_weights) weights = where(weights.apply(Op::is_nan), 0, weights);
  if ((seen || bias) && !match.has(4) &&
      (zero_nan_weights || match.attributes.flag("zero_masked_rows"))) {
    weights = where(sees_any(seen, bias), weights, 0);
  }
  const Formula y = product(weights, v, {});
  return {by_head(y, "result_by_token")};
}

Results expand_rotary(const Match& match) {
  const Formula x = match[0];
  const Formula half = x.size(-1) / 2;
  if (!match.attributes.flag("interleaved")) {
    return {x * match[1] + concat({-x.slice(-1, half), x.slice(-1, 0, half)}, -1) * match[2]};
  }
  const Formula positions = x.positions(-1);
  const Formula towards_partner = 1 - positions.apply(Op::mod, {2}) * 2;
  const Formula turned = x.gather(positions + towards_partner, -1) * (-towards_partner).cast(f32);
  return {x * match[1] + turned * match[2]};
}

Results expand_recurrence(const Match& match) {
  const Cell cell{match};
  const auto in_order = [&](const Formula& x) {
    return match.attributes.flag("reverse") ? reversed(x, 0) : x;
  };
  Formula::List states;
  for (size_t operand = 4; operand < 3 + match.node.outputs().size(); ++operand) {
    states.push_back(match.has(operand)
                         ? match[operand]
                         : match[0].scalar(0).expand({match[0].size(1), match[2].size(1)}));
  }
  Results results =
      run_steps(cell, cell.product(in_order(match[0]), 0, 0, cell.gate_count()), states);
  results[0] = in_order(results[0]);
  return results;
}

}  // namespace pith
