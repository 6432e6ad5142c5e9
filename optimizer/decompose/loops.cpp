#include "optimizer/decompose/loops.h"

#include "optimizer/decompose/match.h"

namespace pith {
namespace {

Values values_of(const Formula::List& formulas) {
  Values values;
  for (const Formula& formula : formulas) values.push_back(&formula.value());
  return values;
}

Formula::List formulas_of(Builder& builder, const Values& values) {
  Formula::List formulas;
  for (Value* value : values) formulas.emplace_back(builder, *value);
  return formulas;
}

/// Adds pieces to `none` until it has `least` rows or more.
Formula join_pieces(const Formula& none, const Formula& least, Piece piece) {
  Value& has_any = (least > 0).reshape({});
  const auto fill = [&](Builder& body, Value& /*turn*/, const Values& state) {
    const Formula done(body, *state[0]);
    const Formula rows = concat({done, piece(done.size(0))}, 0);
    Value& is_short = (rows.size(0) < least).reshape({});
    return Builder::Iteration{&is_short, {rows}};
  };
  return none.with(*none.builder().emit_loop(nullptr, has_any, {none}, fill)[0]);
}

}  // namespace

Formula::List repeat(const Formula& turns, const Formula::List& state, Step step) {
  Builder& builder = turns.builder();
  Value& always = builder.scalar(ElementType::boolean, 1);
  Value& limit = turns.reshape({});
  const auto fill = [&](Builder& body, Value& turn, const Values& present) {
    return Builder::Iteration{&always, values_of(step({body, turn}, formulas_of(body, present)))};
  };
  return formulas_of(builder, builder.emit_loop(&limit, always, values_of(state), fill));
}

Formula in_pieces(ElementType element, const Formula& count, const Formula& row_shape,
                  Piece piece) {
  // Each piece copies the rows before it. In groups, those are few.
  constexpr int64_t groups = 4;
  const Formula none = count.with(count.scalar(0).cast(element).expand({0, row_shape}));
  const Formula share = count.with((words(count) / groups + 1).cast(ElementType::i64));
  const auto group = [&](const Formula& first) {
    const Formula empty = first.with(none);
    return join_pieces(empty, minimum(first.with(count) - first, share),
                       [&](const Formula& start) { return piece(start + first); });
  };
  return join_pieces(none, count, group).reshape({count, row_shape});
}

Formula piece_room(const Formula& count, const Formula& row_elements) {
  return maximum(piece_elements / maximum(row_elements, 1).cast(ElementType::f32),
                 count.cast(ElementType::f32) / 4);
}

Formula ascending_order(const Formula& keys) {
  return keys.with(*keys.builder().emit_all(Op::top_k, {keys, keys.size(0)},
                                            {{"axis", 0}, {"smallest", true}})[1]);
}

}  // namespace pith
