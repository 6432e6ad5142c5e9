#include "optimizer/ir/size_program.h"

#include <algorithm>

namespace pith {
namespace {

struct Compiler {
  /// `depth` is how many values the stack holds already.
  bool push(Size size, size_t depth) {
    if (depth == 2 * limits::rank) return false;
    if (size.is_constant()) return add(SizeStep::constant, {size.value()});
    if (const std::optional<OperandAxis> source = find(size)) {
      return add(SizeStep::dimension,
                 {static_cast<int64_t>(source->operand), static_cast<int64_t>(source->axis)});
    }
    const std::optional<SizeOperation> operation = last_operation(size);
    return operation && push_all(operation->operands, depth) && add(operation->step, {});
  }

  bool push_all(std::span<const Size> sizes, size_t depth) {
    return std::ranges::all_of(sizes, [&](Size size) { return push(size, depth++); });
  }

  bool add(SizeStep step, std::initializer_list<int64_t> arguments) {
    steps.push_back(static_cast<int64_t>(step));
    steps.insert(steps.end(), arguments);
    return true;
  }

  FunctionRef<std::optional<OperandAxis>(Size)> find;
  std::vector<int64_t> steps = {};
};

}  // namespace

std::optional<std::vector<int64_t>> compile_sizes(
    std::span<const Size> sizes, FunctionRef<std::optional<OperandAxis>(Size)> find) {
  Compiler compiler = {find};
  if (!compiler.push_all(sizes, 0)) return std::nullopt;
  return std::move(compiler.steps);
}

}  // namespace pith
