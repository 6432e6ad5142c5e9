// Products, normalization, attention and recurrences, in the pieces that LiteRT has.
#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

// product(x, W, b, r) {activation} -> activation(product(x, W, b) + r)
Results unfuse_epilogue(const Match& match) {
  const std::optional<FusedActivation> fused = fused_activation(match.attributes);
  const bool clamps = match.node.op() != Op::conv_transpose;
  if (!match.has(3) && (clamps ? fused.has_value() : fused == FusedActivation::none)) return {};
  Formula y = match.again({match[0], match[1], match.node.optional_input(2)},
                          {{"activation", Activation::none}, {"alpha", 0.0F}, {"beta", 0.0F}});
  if (match.has(3)) y = y + match[3];
  if (fused == FusedActivation::none) return {y};
  return {y.activate(match.attributes.choice<Activation>("activation"),
                     match.attributes.real("alpha"), match.attributes.real("beta"))};
}

// matmul(a, b) -> matmul of equal ranks from 2 to 5, or on integers a sum of products
Results fit_matmul(const Match& match) {
  const int64_t a_rank = match.rank();
  const int64_t b_rank = std::ssize(*match[1].type().shape);
  if (a_rank == 1) {
    return {match.again({match[0].unsqueeze({0}), match[1]}, {{"transpose_a", false}})
                .squeeze({b_rank == 1 ? -1 : -2})};
  }
  if (b_rank == 1) {
    return {
        match.again({match[0], match[1].unsqueeze({1})}, {{"transpose_b", false}}).squeeze({-1})};
  }
  if (a_rank != b_rank) {
    return {match.again({match[0].unsqueeze(consecutive(0, b_rank - a_rank)),
                         match[1].unsqueeze(consecutive(0, a_rank - b_rank))})};
  }
  if (is_integer(match.x().element)) {
    const auto upright = [&](size_t operand, std::string_view flag) {
      return match.attributes.flag(flag) ? swap_axes(match[operand], a_rank - 2, a_rank - 1)
                                         : match[operand];
    };
    return {(upright(0, "transpose_a").unsqueeze({-1}) * upright(1, "transpose_b").unsqueeze({-3}))
                .sum(-2)};
  }
  if (a_rank <= 5) return {};
  const std::vector<Size> batch(match.y().shape->begin(), match.y().shape->end() - 2);
  const auto stacked = [&](const Formula& x) {
    return x.expand({match.sizes(batch), 1, 1}).merge_axes(0, -2);
  };
  const Formula y = match.again({stacked(match[0]), stacked(match[1])});
  return {y.reshape({match.sizes(batch), y.shape(1)})};
}

// softmax(x) {axis} -> transpose(softmax(transpose(x)))
Results softmax_last(const Match& match) {
  const int64_t axis = axis_of(match.node);
  const int64_t last = match.rank() - 1;
  if (axis == last) return {};
  return {swap_axes(match.on(swap_axes(match[0], axis, last), {{"axis", -1}}), axis, last)};
}

/// Whether a loop's body runs exactly as often as its trip limit says.
bool runs_to_limit(const Node& loop) {
  return !loop.region().fails() && is_splat(loop.input(1), 1) &&
         is_splat(*loop.region().results()[0], 1);
}

/// Returns the node by which a loop stacks rows in a state that starts without any, unless the body
/// reads them too.
Node* stacking_of(const Node& loop, size_t state) {
  const Value& rows = loop.region().argument(state + 1);
  const Value& longer = *loop.region().results()[state + 1];
  const Type& initial = loop.input(state + 2).type;
  Node* append = longer.producer(Op::append);
  const bool stacks = append != nullptr && &append->input(0) == &rows && rows.uses().size() == 1 &&
                      longer.uses().size() == 1 && initial.ranked() && initial.size(0) == 0;
  return stacks ? append : nullptr;
}

// loop(n, no rows) {append(rows, row)} -> loop(n, n rows) {concat(rows[1:], row)}, since a tensor
// that grows keeps the GPU delegate off the whole model
bool reserve_rows(Node& loop, Rewriter& rewriter) {
  // Each turn then copies all rows, where it would copy half of them on average.
  constexpr int64_t most_elements = 1 << 16;
  const auto limit = constant_integers(loop.optional_input(0));
  if (!limit || limit->front() <= 0 || !runs_to_limit(loop)) return false;
  const int64_t turns = limit->front();
  for (size_t state = 0; state < loop.outputs().size(); ++state) {
    Node* append = stacking_of(loop, state);
    const auto row_shape = append != nullptr ? append->input(1).type.fixed_shape() : std::nullopt;
    if (!row_shape || std::max<int64_t>(element_count(*row_shape), 1) > most_elements / turns) {
      continue;
    }
    std::vector<int64_t> shape(row_shape->begin(), row_shape->end());
    shape.insert(shape.begin(), turns);
    Value& rows = append->input(0);
    Value& zero = rewriter.scalar(rows.element(), 0);
    Value& room = rewriter.emit(Op::expand, {zero, rewriter.integers(shape)});
    loop.set_input(state + 2, &room);
    rows.type = room.type;
    Builder body(*append);
    const Formula row(body, append->input(1));
    append->output().replace_uses_with(concat({row.with(rows).slice(0, 1), row.unsqueeze({0})}, 0));
    append->erase();
    return true;
  }
  return false;
}

}  // namespace

std::vector<Rule> layer_rules() {
  return {
      rule("unfuse-epilogue",
           "product(x, W, b, r) {activation} -> activation(product(x, W, b) + r)",
           Roots::with(trait::epilogue), unfuse_epilogue),
      rule("fit-matmul", "matmul(a, b) -> matmul of equal ranks from 2 to 5", {Op::matmul},
           fit_matmul),
      rule("softmax-last", "softmax(x) {axis} -> transpose(softmax(transpose(x)))",
           {Op::softmax, Op::log_softmax}, softmax_last),
      rule("expand-norm", "layer_norm(x) -> d * pow(mean(d * d) + epsilon, -0.5)",
           {Op::layer_norm, Op::rms_norm}, expand_norm),
      rule("expand-attention", "attention(q, k, v) -> matmul(softmax(matmul(q, k')), v)",
           {Op::attention}, expand_attention),
      rule("expand-rotary", "rotary(x, cos, sin) -> x * cos + turned(x) * sin", {Op::rotary},
           expand_rotary),
      rule("expand-recurrence", "lstm or gru -> its steps, in a row or in a loop",
           {Op::lstm, Op::gru}, expand_recurrence),
      rule("reserve-rows", "a loop that stacks a known number of rows -> one of fixed sizes",
           {Op::loop}, reserve_rows),
      rule("expand-dft", "dft(x) -> dense(x, the matrix of the transform)", {Op::dft}, expand_dft),
  };
}

}  // namespace pith::litert
