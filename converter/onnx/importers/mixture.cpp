#include "converter/onnx/importers/mixture.h"

namespace pith {
namespace {

/// Applies the expert with the number `chosen`, which is from `first` up to `last`.
Formula branch_to(const Formula& chosen, int64_t first, int64_t last, const Formula& rows,
                  Expert expert) {
  if (last - first == 1) return expert(first, rows);
  Builder& builder = rows.builder();
  const auto side = [&](int64_t from, int64_t to) -> Region& {
    Builder inner = builder.nested();
    inner.yield({branch_to(chosen.within(inner), from, to, rows.within(inner), expert)});
    return inner.region();
  };
  const int64_t middle = (first + last) / 2;
  Value& is_lower = chosen < static_cast<double>(middle);
  Region& lower = side(first, middle);
  Region& upper = side(middle, last);
  return rows.with(*builder.emit_if(is_lower, lower, upper)[0]);
}

/// Returns every expert's share of every token, as [tokens, experts].
Formula shares_by_expert(const Routing& routing, int64_t count) {
  const Formula none =
      routing.shares.scalar(0).expand({routing.shares.size(0), static_cast<double>(count)});
  return none.apply(Op::scatter_elements, {routing.experts, routing.shares}, {{"axis", 1}});
}

}  // namespace

Formula mix_experts(const Formula& tokens, const Routing& routing, int64_t count, Expert expert) {
  Builder& builder = tokens.builder();
  Value& all_shares = shares_by_expert(routing, count);
  Value& busy = *builder.emit_all(Op::unique, {routing.experts.flattened()}, {{"sorted", true}})[0];
  // The minimum changes no run. It tells a forecast of memory that no expert comes twice.
  Value& trips = minimum(tokens.with(busy).size(0), static_cast<double>(count)).squeeze({0});
  Value& zeros = tokens.scalar(0).expand({tokens.shape()});
  Value& always = builder.scalar(ElementType::boolean, 1);

  const auto visit = [&](Builder& body, Value& trip, const Values& state) {
    const Formula chosen = Formula(body, busy).gather({body, trip});
    const Formula shares = Formula(body, all_shares).gather(chosen, 1);
    const Formula places = shares.apply(Op::non_zero).squeeze({0});
    const Formula rows = branch_to(chosen, 0, count, tokens.within(body).gather(places), expert);
    const Formula weighted = rows * shares.gather(places).unsqueeze({1});
    const Formula sums =
        Formula(body, *state[0])
            .apply(Op::scatter_nd, {places.unsqueeze({1}), weighted}, {{"combine", Combine::add}});
    return Builder::Iteration{&always, {sums}};
  };
  return tokens.with(*builder.emit_loop(&trips, always, {zeros}, visit)[0]);
}

}  // namespace pith
