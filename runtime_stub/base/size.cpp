#include "runtime_stub/base/size.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>

#include "schema/size_program.h"

namespace pith {
namespace {

class Invalid final : public SizeExpression {
  Size apply(SizeStep, std::span<const Size>) const override { return Size::invalid(); }
  std::string to_string() const override { return "overflow"; }
};

constexpr Invalid invalid_expression;

Size compute(SizeStep step, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (step) {
    case SizeStep::add: return __builtin_add_overflow(a, b, &result) ? Size::invalid() : result;
    case SizeStep::mul: return __builtin_mul_overflow(a, b, &result) ? Size::invalid() : result;
    case SizeStep::floor_div:
      if (b == 0 || (b == -1 && a == INT64_MIN)) return Size::invalid();
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case SizeStep::min: return std::min(a, b);
    case SizeStep::max: return std::max(a, b);
    case SizeStep::broadcast: return a == 1 ? b : a;
    case SizeStep::equal: return a == b ? 1 : 0;
    case SizeStep::less: return a < b ? 1 : 0;
    default: return Size::invalid();
  }
}

Size binary(SizeStep step, Size a, Size b) {
  if (a.is_constant() && b.is_constant()) return compute(step, a.value(), b.value());
  return apply_step(step, std::array{a, b});
}

}  // namespace

Size Size::invalid() { return Size(invalid_expression); }

Size apply_step(SizeStep step, std::span<const Size> operands) {
  if (step == SizeStep::select && operands[0].is_constant()) {
    return operands[operands[0].value() != 0 ? 1 : 2];
  }
  const SizeExpression* expression = nullptr;
  for (const Size operand : operands) {
    if (operand.is_invalid()) return operand;
    if (!operand.is_constant()) expression = operand.expression();
  }
  if (expression != nullptr) return expression->apply(step, operands);
  return compute(step, operands[0].value(), operands[1].value());
}

bool run_size_program(std::span<const int64_t> program,
                      FunctionRef<std::optional<Size>(size_t operand, size_t axis)> dimension,
                      Sizes& stack) {
  const auto constant = [](int64_t number) { return Size(number); };
  return run_size_program(program, stack, constant, dimension, apply_step);
}

Size operator+(Size a, Size b) { return binary(SizeStep::add, a, b); }
Size operator-(Size a, Size b) { return a + b * -1; }
Size operator*(Size a, Size b) { return binary(SizeStep::mul, a, b); }
Size floor_div(Size a, Size b) { return binary(SizeStep::floor_div, a, b); }
Size ceil_div(Size a, Size b) { return floor_div(a - 1, b) + 1; }
Size floor_mod(Size a, Size b) { return a - floor_div(a, b) * b; }
Size min(Size a, Size b) { return binary(SizeStep::min, a, b); }
Size max(Size a, Size b) { return binary(SizeStep::max, a, b); }
Size broadcast(Size a, Size b) { return binary(SizeStep::broadcast, a, b); }

Size product(std::span<const Size> sizes) {
  if (std::ranges::find(sizes, Size(0)) != sizes.end()) return 0;
  Size result = 1;
  for (const Size size : sizes) result = result * size;
  return result;
}

Condition equal(Size a, Size b) { return Condition(binary(SizeStep::equal, a, b)); }
Condition less(Size a, Size b) { return Condition(binary(SizeStep::less, a, b)); }
Condition less_equal(Size a, Size b) { return !less(b, a); }

Size select(Condition condition, Size if_true, Size if_false) {
  return apply_step(SizeStep::select, std::array{condition.truth(), if_true, if_false});
}

std::string to_string(Size size) {
  if (!size.is_constant()) return size.expression()->to_string();
  std::array<char, 24> digits;
  std::snprintf(digits.data(), digits.size(), "%" PRId64, size.value());
  return digits.data();
}

std::string to_string(std::span<const Size> sizes) {
  std::string text = "[";
  for (const Size& size : sizes) {
    if (&size != sizes.data()) text += ',';
    text += to_string(size);
  }
  return text += ']';
}

}  // namespace pith
