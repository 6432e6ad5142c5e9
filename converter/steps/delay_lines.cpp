#include "converter/steps/delay_lines.h"

#include <algorithm>

#include "optimizer/ir/queries.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

/// A value of a known rank, as some other one with its axes in another order.
struct Transposed {
  explicit Transposed(const Value& value)
      : source(&value), order(identity_permutation(value.type.rank())) {
    const Node* transpose = value.producer(Op::transpose);
    if (transpose == nullptr || !is_ranked(*transpose)) return;
    source = &transpose->input(0);
    order = *permutation_of(*transpose);
  }

  const Value* source;
  Permutation order;
};

bool are_all(std::span<const int64_t> numbers, int64_t wanted) {
  return std::ranges::count(numbers, wanted) == std::ssize(numbers);
}

}  // namespace

const Node* find_delay_line(const Module& module, const Module::State& state, Size added) {
  const Value& output = *module.body().results()[state.output];
  if (!output.type.ranked()) return nullptr;
  const Transposed next(output);
  const Node* slice = next.source->producer(Op::slice);
  const Node* line = slice != nullptr ? slice->input(0).producer(Op::concat) : nullptr;
  if (line == nullptr || line->inputs().size() != 2 || !is_ranked(*line)) return nullptr;

  const Transposed past(line->input(0));
  const int64_t axis = axis_of(*line);
  const Size kept = line->input(0).type.size(axis);
  const std::optional<std::vector<Size>> start = contents_of(slice->input(1));
  const bool keeps_newest =
      constant_axes(slice->optional_input(3), past.order.size()) == std::vector{axis} &&
      (start == std::vector{added} || start == std::vector{0 - kept}) &&
      (slice->optional_input(4) == nullptr || is_splat(slice->input(4), 1)) &&
      kept.constant() > 0 && next.source->type.size(axis) == kept;
  const bool is_carried =
      past.source == &module.body().argument(state.input) && next.order == inverse(past.order);
  return keeps_newest && is_carried && line->input(1).type.size(axis) == added ? line : nullptr;
}

bool slides_along(const Node& conv, const Node& line) {
  const Attributes& attributes = conv.attributes();
  return conv.op() == Op::conv && &conv.input(0) == &line.output() &&
         conv.output().type.has_rank(3) && axis_of(line) == 1 &&
         conv.output().type.size(1) == line.input(1).type.size(1) &&
         attributes.choice<Padding>("padding") == Padding::given &&
         are_all(attributes.integers("pads"), 0) && are_all(attributes.integers("strides"), 1);
}

}  // namespace pith
