#include "optimizer/ir/contents.h"

#include <algorithm>
#include <numeric>

#include "optimizer/ir/folding.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using Contents = std::optional<std::vector<Size>>;

constexpr int64_t most_contents = 4 * limits::rank;

Contents of_shape(const Operation& operation) {
  const Type& type = operation.operands[0]->type;
  if (!type.ranked()) return std::nullopt;
  const auto rank = static_cast<int64_t>(type.rank());
  const auto bound = [&](std::string_view name) {
    const int64_t axis = operation.attributes.integer(name);
    return type.shape->begin() + std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return std::vector(bound("start"), std::max(bound("start"), bound("end")));
}

Contents of_size_program(const Operation& operation) {
  const auto dimension = [&](size_t operand, size_t axis) -> std::optional<Size> {
    const Type& type = operation.operands[operand]->type;
    if (!type.ranked() || axis >= type.rank()) return std::nullopt;
    return (*type.shape)[axis];
  };
  Sizes stack;
  if (!run_size_program(operation.attributes.integers("program"), dimension, stack)) {
    return std::nullopt;
  }
  return std::vector(stack.begin(), stack.end());
}

/// Runs the operator's own kernel on the elements' numbers, to see where each one goes.
Contents of_movement(const Operation& operation) {
  // Number 0 is the zero that a pad without a value brings in.
  std::vector<Size> elements{0};
  std::vector<Constant> constants;
  for (size_t index = 0; index < operation.operands.size(); ++index) {
    const Value* operand = operation.operands[index];
    if (operand == nullptr) continue;
    const bool is_data =
        index == 0 || operation.op == Op::concat || (operation.op == Op::pad && index == 2);
    if (const Contents contents = is_data ? contents_of(*operand) : std::nullopt) {
      std::vector<int64_t> numbers(contents->size());
      std::iota(numbers.begin(), numbers.end(), std::ssize(elements));
      elements.insert(elements.end(), contents->begin(), contents->end());
      constants.push_back(Constant::of(*operand->type.fixed_shape(), numbers));
    } else if (!is_data && operand->constant() != nullptr) {
      constants.push_back(*operand->constant());
    } else {
      return std::nullopt;
    }
  }
  std::vector<const Constant*> operands;
  const Constant* next = constants.data();
  for (const Value* operand : operation.operands) {
    operands.push_back(operand != nullptr ? next++ : nullptr);
  }
  const auto moved = evaluate(operation.op, operation.attributes, operands);
  if (!moved) return std::nullopt;
  std::vector<Size> result;
  for (const int64_t number : moved->front().integers()) result.push_back(elements[number]);
  return result;
}

bool fits(Size size, ElementType element) {
  if (size.is_invalid()) return false;
  // Beyond this, a number that meets a symbol is no size but a sentinel, and the sum might wrap.
  const int64_t bound = element == ElementType::i32 ? INT32_MAX / 2 : INT64_MAX / 2;
  if (size.is_constant()) return element != ElementType::i32 || size == int32_t(size.value());
  return !less(bound, size).holds() && !less(size, -bound).holds();
}

Contents of_elementwise(const Operation& operation, const Type& result) {
  const auto count = static_cast<size_t>(result.count().value());
  std::vector<std::vector<Size>> columns;
  for (const Value* operand : operation.operands) {
    Contents contents = contents_of(*operand);
    if (!contents || (contents->size() != count && contents->size() != 1)) return std::nullopt;
    contents->resize(count, count > 0 ? contents->front() : Size());
    columns.push_back(std::move(*contents));
  }
  std::vector<Size> elements;
  for (size_t index = 0; index < count; ++index) {
    Sizes operands;
    for (const auto& column : columns) operands.push_back(column[index]);
    const std::optional<Size> size = apply_to_contents(operation.op, operands, result.element);
    elements.push_back(size && fits(*size, result.element) ? *size : operation.sizes.datum());
  }
  return elements;
}

Contents of_product(const Operation& operation, const Type& result) {
  const Contents factors = contents_of(*operation.operands[0]);
  if (!factors || result.count() != 1 || std::ranges::any_of(*factors, involves_data)) return {};
  const Size total = product(*factors);
  return fits(total, result.element) ? Contents({total}) : std::nullopt;
}

Contents followed(const Operation& operation, const Type& result) {
  if (operation.op == Op::shape) return of_shape(operation);
  if (operation.op == Op::sizes) return of_size_program(operation);
  if (operation.op == Op::reduce_prod) return of_product(operation, result);
  if (has(operation.op, trait::elementwise)) return of_elementwise(operation, result);
  if (!has(operation.op, trait::moves) || has(operation.op, trait::dynamic) ||
      operation.operands[0]->element() != result.element) {
    return std::nullopt;
  }
  return has(operation.op, trait::view) ? contents_of(*operation.operands[0])
                                        : of_movement(operation);
}

}  // namespace

std::optional<Size> apply_to_contents(Op op, std::span<const Size> operands, ElementType result) {
  if (std::ranges::any_of(operands, involves_data)) return std::nullopt;
  const bool logical = result == ElementType::boolean;
  const Size a = operands[0];
  const Size b = operands.back();
  const bool natural = less_equal(0, a).holds() && less(0, b).holds();
  switch (op) {
    case Op::cast: return logical ? (!equal(a, 0)).truth() : a;
    case Op::neg: return 0 - a;
    case Op::abs: return max(a, 0 - a);
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div:
      if (natural) return floor_div(a, b);
      return less(0, b).holds() ? exact_quotient(a, b) : std::nullopt;
    case Op::rem: return natural ? std::optional(floor_mod(a, b)) : std::nullopt;
    case Op::mod: return less(0, b).holds() ? std::optional(floor_mod(a, b)) : std::nullopt;
    case Op::min: return min(a, b);
    case Op::max: return max(a, b);
    case Op::equal: return equal(a, b).truth();
    case Op::less: return less(a, b).truth();
    case Op::less_equal: return less_equal(a, b).truth();
    case Op::select: return select(Condition(a), operands[1], b);
    case Op::not_: return logical ? std::optional(1 - a) : std::nullopt;
    case Op::and_: return logical ? std::optional(min(a, b)) : std::nullopt;
    case Op::or_: return logical ? std::optional(max(a, b)) : std::nullopt;
    default: return std::nullopt;
  }
}

bool can_have_contents(const Type& type) {
  using enum ElementType;
  if (type.element != i64 && type.element != i32 && type.element != boolean) return false;
  const std::optional<Shape> shape = type.fixed_shape();
  return shape && is_within_limits(type.element, *shape) && element_count(*shape) <= most_contents;
}

Contents infer_contents(const Operation& operation, const Type& result) {
  if (!can_have_contents(result)) return std::nullopt;
  const auto count = static_cast<size_t>(result.count().value());
  Contents contents = followed(operation, result);
  if (!contents || contents->size() != count) return unknown_contents(result, operation.sizes);
  for (Size& size : *contents) {
    if (size.is_invalid()) size = operation.sizes.datum();
  }
  return contents;
}

Contents unknown_contents(const Type& type, SizeAlgebra& sizes) {
  // Longer lists are data, or too long for any shape rule.
  if (!can_have_contents(type) || type.count().value() > int64_t{2 * limits::rank}) return {};
  std::vector<Size> contents(type.count().value());
  std::ranges::generate(contents, [&] { return sizes.datum(); });
  return contents;
}

}  // namespace pith
