// The one decoder of size programs: the stack programs of SizeSteps with which the operator
// `sizes`, a shape constraint and a state's first shape compute integers from the shapes of
// tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "schema/choices.h"
#include "schema/limits.h"

namespace pith {

/// Runs a program on values of any kind, and leaves its results on `stack`. `constant(number)`,
/// `dimension(operand, axis)` and `apply(step, operands)` each give a value, or nothing to stop.
/// Returns false if one does, or if the program is malformed or outgrows the stack.
template <class Stack>
bool run_size_program(std::span<const int64_t> program, Stack& stack, const auto& constant,
                      const auto& dimension, const auto& apply) {
  using Value = Stack::value_type;
  constexpr size_t capacity = 2 * limits::rank;
  while (!program.empty()) {
    if (program[0] < 0 || program[0] > static_cast<int64_t>(SizeStep::select)) return false;
    const auto step = static_cast<SizeStep>(program[0]);
    const size_t length = step == SizeStep::constant ? 2 : step == SizeStep::dimension ? 3 : 1;
    const size_t arity = length > 1 ? 0 : step == SizeStep::select ? 3 : 2;
    if (program.size() < length || stack.size() < arity) return false;

    const auto next = [&]() -> std::optional<Value> {
      if (arity > 0) return apply(step, std::span<const Value>(stack).last(arity));
      if (step == SizeStep::constant) return constant(program[1]);
      if (program[1] < 0 || program[2] < 0) return std::nullopt;
      return dimension(static_cast<size_t>(program[1]), static_cast<size_t>(program[2]));
    };
    const std::optional<Value> value = next();
    for (size_t i = 0; i < arity; ++i) stack.pop_back();
    if (!value || stack.size() == capacity) return false;
    stack.push_back(*value);
    program = program.subspan(length);
  }
  return true;
}

}  // namespace pith
