#include "runtime_stub/kernels/movement/size_program.h"

namespace pith::runtime {

bool run_size_program(std::span<const int64_t> program,
                      FunctionRef<std::optional<Size>(size_t operand, size_t axis)> dimension,
                      Sizes& stack) {
  constexpr int64_t capacity = 2 * limits::rank;
  while (!program.empty()) {
    if (program[0] < 0 || program[0] > static_cast<int64_t>(SizeStep::select)) return false;
    const auto step = static_cast<SizeStep>(program[0]);
    const size_t length = step == SizeStep::constant ? 2 : step == SizeStep::dimension ? 3 : 1;
    if (program.size() < length) return false;

    std::optional<Size> value;
    if (step == SizeStep::constant) {
      value = program[1];
    } else if (step == SizeStep::dimension) {
      if (program[1] >= 0 && program[2] >= 0) value = dimension(program[1], program[2]);
    } else if (const size_t arity = step == SizeStep::select ? 3 : 2; stack.size() >= arity) {
      value = apply_step(step, stack.range(stack.size() - arity, stack.size()));
      stack.resize(stack.size() - arity);
    }
    if (!value || std::ssize(stack) == capacity) return false;
    stack.push_back(*value);
    program = program.subspan(length);
  }
  return true;
}

}  // namespace pith::runtime
