// Unique, by sorting: equal slices become neighbours, and each run of them is one of the results.
#include "optimizer/decompose/decompositions.h"
#include "optimizer/decompose/loops.h"

namespace pith {
namespace {

using enum ElementType;

/// Orders the rows of a matrix as words are, by a stable sort for each column from the last.
Formula lexical_order(const Formula& rows) {
  if (rows.type().size(1) == 1) return ascending_order(rows.flattened());
  const Formula last = length(rows, 1) - 1;
  const auto step = [&](const Formula& turn, const Formula::List& state) -> Formula::List {
    const Formula& order = state[0];
    const Formula column = turn.with(rows).gather(turn.with(last) - turn, 1);
    return {order.gather(ascending_order(column.gather(order)))};
  };
  return repeat(rows.size(1), {rows.positions(0)}, step)[0];
}

/// Marks the rows that differ from the one before. All NaNs count as one value.
Formula starts_of_runs(const Formula& rows) {
  const Formula positions = rows.positions(0);
  const Formula before = rows.gather(maximum(positions - 1, 0));
  Formula same = equals(rows, before);
  if (is_real(rows.element())) same = same | (rows.apply(Op::is_nan) & before.apply(Op::is_nan));
  return equals(positions, 0) | (words(same.apply(Op::not_)).sum(1) > 0);
}

}  // namespace

Results expand_unique(const Match& match) {
  const int64_t axis = axis_of(match.node);
  const Formula keys = match.x().element == boolean ? words(match[0]) : match[0];
  const Formula slices = keys.transpose(moving_axis(match.rank(), axis, 0));
  const Formula rows = slices.reshape({slices.size(0), slices.count(1)});
  const Formula order = lexical_order(rows);
  const Formula is_start = starts_of_runs(rows.gather(order));
  const Formula starts = is_start.apply(Op::non_zero).squeeze({0});
  const Formula runs = is_start.cast(i64).apply(Op::accumulate, {0}, {{"combine", Combine::add}});

  Formula firsts = order.gather(starts);
  Formula inverse = runs.gather(ascending_order(order)) - 1;
  Formula counts = concat({starts, rows.size(0)}, 0).gather(starts.positions(0) + 1) - starts;
  if (!match.attributes.flag("sorted")) {
    const Formula as_met = ascending_order(firsts);
    firsts = firsts.gather(as_met);
    inverse = ascending_order(as_met).gather(inverse);
    counts = counts.gather(as_met);
  }
  return {match[0].gather(firsts, axis), firsts, inverse, counts};
}

}  // namespace pith
