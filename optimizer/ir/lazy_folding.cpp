#include "optimizer/ir/lazy_folding.h"

#include <algorithm>
#include <new>

#include "optimizer/ir/folding.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// With fewer elements, a constant costs less to hold than to work out again.
constexpr int64_t large = int64_t{1} << 14;
/// Each read runs all of a recipe's steps, so a long chain is worked out now and then.
constexpr int most_steps = 24;

using Constants = std::vector<Constant>;

size_t axis_of(int64_t axis, const Shape& shape) { return axis < 0 ? axis + shape.size() : axis; }

int64_t elements_from(size_t axis, const Shape& shape) {
  return element_count(shape.range(axis, shape.size()));
}

std::optional<Constant> elementwise(const Operation& operation, const Constants& operands,
                                    ElementType element, const Shape& shape) {
  if (has(operation.op, trait::checks_integers) && !is_real(element)) return std::nullopt;
  // The kernel is quicker to repeat a single number than a recipe is.
  std::vector<std::optional<Constant>> singles;
  Constants spread;
  for (const Constant& operand : operands) {
    singles.push_back(operand.count() == 1 ? std::optional(operand.reshaped({})) : std::nullopt);
    if (!singles.back()) spread.push_back(operand.broadcast(shape));
  }
  const auto apply = [op = operation.op, attributes = operation.attributes,
                      singles](std::span<const Constant> pieces) {
    std::vector<const Constant*> all;
    all.reserve(singles.size());
    auto piece = pieces.begin();
    for (const auto& single : singles) all.push_back(single ? &*single : &*piece++);
    return evaluate(op, attributes, all);
  };

  // A kernel that takes the first elements takes all.
  Constants firsts;
  for (const Constant& operand : spread) firsts.push_back(operand.piece(0, 1));
  if (!apply(firsts)) return std::nullopt;
  return Constant::mapped(element, std::move(spread), [apply](std::span<const Constant> pieces) {
    const auto results = apply(pieces);
    if (!results) throw std::bad_alloc();
    return results->front();
  });
}

std::optional<Constant> sliced(const Operation& operation, const Shape& shape) {
  const auto integers = [&](size_t index) {
    const bool given = index < operation.operands.size() && operation.operands[index] != nullptr;
    return given ? operation.operands[index]->constant()->integers() : std::vector<int64_t>();
  };
  const std::vector<int64_t> starts = integers(1);
  const std::vector<int64_t> axes = integers(3);
  if (std::ranges::any_of(integers(4), [](int64_t step) { return step != 1; })) return std::nullopt;
  Constant result = *operation.operands[0]->constant();
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axes.empty() ? i : axis_of(axes[i], shape);
    const int64_t start = starts[i] < 0 ? starts[i] + result.shape()[axis] : starts[i];
    result = result.sliced(axis, std::max<int64_t>(start, 0), shape[axis]);
  }
  return result;
}

Constant concatenated(const Constants& parts, size_t axis, const Shape& shape, int steps) {
  // Where each part's share of one line of the result ends.
  std::vector<int64_t> ends;
  for (const Constant& part : parts) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + elements_from(axis, part.shape()));
  }
  const auto recipe = [=](int64_t first, int64_t count, void* destination) {
    for (auto* next = static_cast<std::byte*>(destination); count > 0;) {
      const int64_t column = first % ends.back();
      const auto end = std::ranges::upper_bound(ends, column);
      const int64_t start = end == ends.begin() ? 0 : end[-1];
      const int64_t length = std::min(count, *end - column);
      const Constant& part = parts[end - ends.begin()];
      part.read(first / ends.back() * (*end - start) + column - start, length, next);
      next += length * size_of(part.element());
      first += length;
      count -= length;
    }
  };
  return Constant::derived(parts[0].element(), shape, recipe, steps);
}

std::optional<Constant> gathered(const Constant& x, const Constant& indices, size_t axis,
                                 const Shape& shape) {
  // The recipe keeps the indices, which must cost less than the result would.
  const int64_t bytes = element_count(shape) * static_cast<int64_t>(size_of(x.element()));
  if (indices.count() * int64_t{sizeof(int64_t)} > bytes) return std::nullopt;
  const int64_t size = x.shape()[axis];
  const int64_t width = elements_from(axis + 1, x.shape());
  std::vector<int64_t> rows = indices.integers();
  for (int64_t& row : rows) {
    if (row < -size || row >= size) return std::nullopt;
    if (row < 0) row += size;
  }
  const auto recipe = [=](int64_t first, int64_t count, void* destination) {
    for (auto* next = static_cast<std::byte*>(destination); count > 0;) {
      const auto [line, index] = std::div(first / width, std::ssize(rows));
      const int64_t length = std::min(count, width - first % width);
      x.read((line * size + rows[index]) * width + first % width, length, next);
      next += length * size_of(x.element());
      first += length;
      count -= length;
    }
  };
  return Constant::derived(x.element(), shape, recipe, x.steps() + 1);
}

std::optional<Constant> recipe_for(const Operation& operation, const Constants& operands,
                                   ElementType element, const Shape& shape, int steps) {
  const auto axis_in = [&](const Shape& sizes) {
    return axis_of(operation.attributes.integer("axis"), sizes);
  };
  const Constant& x = operands[0];
  switch (operation.op) {
    case Op::slice: return sliced(operation, shape);
    case Op::expand: return x.broadcast(shape);
    case Op::concat: return concatenated(operands, axis_in(shape), shape, steps);
    case Op::gather: return gathered(x, operands[1], axis_in(x.shape()), shape);
    default:
      if (!has(operation.op, trait::elementwise)) return std::nullopt;
      return elementwise(operation, operands, element, shape);
  }
}

}  // namespace

std::optional<Constant> fold_lazily(const Operation& operation, const Type& result) {
  const std::optional<Shape> shape = result.fixed_shape();
  if (!shape) return std::nullopt;
  const Constant& x = *operation.operands[0]->constant();
  if (has(operation.op, trait::view) && x.element() == result.element) return x.reshaped(*shape);

  Constants operands;
  int steps = 1;
  int64_t largest = element_count(*shape);
  for (const Value* operand : operation.operands) {
    if (operand == nullptr) continue;
    operands.push_back(*operand->constant());
    steps += operands.back().steps();
    largest = std::max(largest, operands.back().count());
  }
  if (steps > most_steps) return std::nullopt;
  if (operation.op == Op::transpose) {
    return x.transposed(full_permutation(operation.attributes, x.shape().size()));
  }
  if (largest < large || element_count(*shape) == 0) return std::nullopt;
  const auto recipe = recipe_for(operation, operands, result.element, *shape, steps);
  return recipe && recipe->count() < large ? recipe->materialized() : recipe;
}

}  // namespace pith
