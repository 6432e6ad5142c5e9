#include "optimizer/ir/size_substitution.h"

namespace pith {

std::set<SizeKey> symbols_in(Size size) {
  if (size.is_constant() || size.is_invalid()) return {};
  const std::optional<SizeOperation> operation = last_operation(size);
  if (!operation) return {size.expression()};
  std::set<SizeKey> symbols;
  for (const Size operand : operation->operands) symbols.merge(symbols_in(operand));
  return symbols;
}

Size substitute(Size size, FunctionRef<Size(Size symbol)> value_of) {
  if (size.is_constant() || size.is_invalid()) return size;
  const std::optional<SizeOperation> operation = last_operation(size);
  if (!operation) return value_of(size);
  std::vector<Size> operands = operation->operands;
  for (Size& operand : operands) operand = substitute(operand, value_of);
  return operands == operation->operands ? size : apply_step(operation->step, operands);
}

}  // namespace pith
