#include "optimizer/decompose/loops.h"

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
                  FunctionRef<Formula(const Formula& start)> piece) {
  Value& none = count.scalar(0).cast(element).expand({0, row_shape});
  Value& has_any = (count > 0).reshape({});
  const auto fill = [&](Builder& body, Value& /*turn*/, const Values& state) {
    const Formula done(body, *state[0]);
    const Formula rows = concat({done, piece(done.size(0))}, 0);
    Value& is_short = (rows.size(0) < count).reshape({});
    return Builder::Iteration{&is_short, {rows}};
  };
  return count.with(*count.builder().emit_loop(nullptr, has_any, {none}, fill)[0])
      .reshape({count, row_shape});
}

Formula ascending_order(const Formula& keys) {
  return keys.with(*keys.builder().emit_all(Op::top_k, {keys, keys.size(0)},
                                            {{"axis", 0}, {"smallest", true}})[1]);
}

}  // namespace pith
