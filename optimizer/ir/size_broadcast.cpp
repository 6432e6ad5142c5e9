#include "optimizer/ir/size_broadcast.h"

#include <algorithm>
#include <numeric>

#include "optimizer/ir/size_expression.h"

namespace pith {
namespace {

/// Returns what `size` is if all of `ones` are 1, which is invalid if it depends on anything else.
Size given_ones(Size size, std::span<const Size> ones) {
  if (size.is_constant()) return size;
  if (std::ranges::find(ones, size) != ones.end()) return 1;
  std::optional<SizeOperation> last = last_operation(size);
  if (!last) return Size::invalid();
  for (Size& operand : last->operands) operand = given_ones(operand, ones);
  return apply_step(last->step, last->operands);
}

}  // namespace

Size broadcast_sizes(SizeAlgebra::State& state, Size a, Size b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  std::vector<Size> parts = broadcast_parts(a);
  std::ranges::copy(broadcast_parts(b), std::back_inserter(parts));
  std::ranges::sort(parts, {}, age_of);
  for (const Size part : parts) {
    if (equal(part, 1).fails()) return part;
  }
  // A part decides the result only where all the others are 1, so it can go if it is then 1 too:
  // min(n, 512), the rows of a table of positions, adds nothing to n.
  for (size_t index = parts.size(); index-- > 0 && parts.size() > 1;) {
    std::vector<Size> others = parts;
    others.erase(others.begin() + static_cast<ptrdiff_t>(index));
    if (given_ones(parts[index], others) == 1) parts = std::move(others);
  }
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0], [&](Size whole, Size part) {
    return state.opaque(SizeStep::broadcast, {whole, part}, hull(range_of(whole), range_of(part)));
  });
}

std::vector<Size> broadcast_parts(Size size) {
  const auto operands = operands_of(size, SizeStep::broadcast);
  if (operands.empty()) return {size};
  std::vector<Size> parts = broadcast_parts(operands[0]);
  parts.push_back(operands[1]);
  return parts;
}

bool vanishes_with(Size size, Size cause) {
  if (equal(cause, 0).fails() || exact_quotient(size, cause)) return true;
  // A product or a broadcast is 0 exactly if one of its operands is.
  const auto spreads_zero = [](const std::optional<SizeOperation>& last) {
    return last && (last->step == SizeStep::mul || last->step == SizeStep::broadcast);
  };
  if (const auto last = last_operation(cause); spreads_zero(last)) {
    return std::ranges::all_of(last->operands, [&](Size one) { return vanishes_with(size, one); });
  }
  const auto last = last_operation(size);
  const auto vanishes = [&](Size operand) { return vanishes_with(operand, cause); };
  if (spreads_zero(last)) return std::ranges::any_of(last->operands, vanishes);
  return last && last->step == SizeStep::add && std::ranges::all_of(last->operands, vanishes);
}

}  // namespace pith
