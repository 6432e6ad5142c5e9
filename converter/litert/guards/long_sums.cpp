// LiteRT adds a reduction's terms one by one in float32, so a million equal ones would lose 2%.
#include <algorithm>

#include "converter/litert/guards/guards.h"
#include "converter/litert/model/pairs.h"
#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

constexpr int64_t most_terms = 4096;

/// Sums equal chunks of the axis, and then their sums. The axis stays, with a size of 1.
Formula reduce_in_chunks(Op op, const Formula& x, int64_t axis) {
  constexpr int64_t longest_chunk = 1024;
  const Formula length = x.size(axis);
  const Formula chunks = length / longest_chunk + 1;
  const Formula chunk = (length + chunks - 1) / chunks;
  const Formula before = x.count(0, axis);
  const Formula after = x.count(axis + 1);
  const Formula padded =
      x.reshape({before, length, after}).pad(1, 0, maximum(chunks * chunk - length, 0));
  const Formula sums = padded.reshape({before, chunks, chunk, after}).sum(2).sum(1);
  const Formula sum = sums.reshape({x.shape(0, axis), 1, x.shape(axis + 1)});
  return op == Op::reduce_sum ? sum : sum / length.reshape({}).cast(x.element());
}

/// The open sides of a picture or a volume are each taken to be short.
Formula reduce_by_axes(Op op, Formula x, const std::vector<int64_t>& axes) {
  const Type& type = x.type();
  const auto is_open = [&](int64_t axis) { return !type.size(axis).is_constant(); };
  const bool are_sides = type.rank() >= 4 && std::ranges::count_if(axes, is_open) > 1;
  for (const int64_t axis : axes) {
    if (type.size(axis) == 1) continue;
    const bool is_long = is_open(axis) ? !are_sides : type.size(axis).value() > most_terms;
    x = is_long ? reduce_in_chunks(op, x, axis) : x.reduce(op, {axis}, true);
  }
  return x;
}

void split_sum(Node& sum) {
  const Type& type = sum.input(0).type;
  const bool may_drift = is_real(type.element) && type.element != ElementType::f64;
  // Sums of bytes are exact.
  if (!may_drift || !type.ranked() || is_between_grids(sum)) return;
  const auto axes = axes_or_all(sum.optional_input(1), type.rank());
  const std::optional<Reduced> reduced = Reduced::by(sum);
  if (!axes || axes->empty() || (reduced && reduced->count <= most_terms)) return;
  Builder builder(sum);
  const Formula result =
      reduce_by_axes(sum.op(), widened(Formula(builder, sum.input(0))), *axes).cast(type.element);
  sum.output().replace_uses_with(sum.attributes().flag("keep_axes") ? result
                                                                    : result.squeeze(*axes));
}

}  // namespace

void split_long_sums(const Module& module) {
  walk(module.body(), [](Node& node) {
    if (node.op() == Op::reduce_sum || node.op() == Op::reduce_mean) split_sum(node);
  });
}

}  // namespace pith::litert
