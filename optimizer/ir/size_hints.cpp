#include "optimizer/ir/size_hints.h"

#include <algorithm>

#include "optimizer/ir/size_broadcast.h"
#include "optimizer/ir/size_expression.h"

namespace pith {
namespace {

/// Returns the size with each symbol replaced by the first of its name.
Size by_name(Size size) {
  const Expression* expression = Expression::of(size);
  if (expression == nullptr) return size;
  if (expression->by_name) return *expression->by_name;
  const std::optional<SizeOperation> operation = last_operation(size);
  if (!operation) return expression->atom()->twin;
  std::vector<Size> operands = operation->operands;
  for (Size& operand : operands) operand = by_name(operand);
  return expression->by_name.emplace(
      operands != operation->operands ? apply_step(operation->step, operands) : size);
}

/// Whether `whole` is `part` broadcast against further sizes.
bool is_broadcast_of(Size whole, Size part) {
  return std::ranges::includes(broadcast_parts(whole), broadcast_parts(part), {}, age_of, age_of);
}

}  // namespace

std::string_view hinted_name(Size size) { return name_of(by_name(size)); }

bool is_better_spelling(Size other, Size size) {
  if (other == size || other.is_constant() || size.is_constant()) return false;
  if (is_broadcast_of(size, other)) return true;
  if (is_broadcast_of(other, size) || by_name(other) != by_name(size)) return false;
  const auto is_computed = [](Size one) { return last_operation(one).has_value(); };
  return is_computed(other) != is_computed(size) ? is_computed(other)
                                                 : age_of(other) < age_of(size);
}

}  // namespace pith
