#include "optimizer/ir/container_types.h"

#include <algorithm>

#include "optimizer/errors/error.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

const Type& expect(const Value& value, Container container, const char* what) {
  if (value.type.container != container) {
    throw TypeError("an operand is {}, where {} is needed", to_string(value.type), what);
  }
  return value.type;
}

void expect_integers(const Operation& operation, size_t operand) {
  if (operand >= operation.operands.size()) return;
  const Type& type = operation.operands[operand]->type;
  if (!type.is_tensor() || !is_integer(type.element)) {
    throw TypeError("an operand is {}, where integers are needed", to_string(type));
  }
}

Type within(Container container, Type items) {
  items.container = container;
  return items;
}

/// Each item has sizes of its own.
Type item_of(const Type& container, SizeAlgebra& sizes) {
  Type item{container.element, container.shape};
  for (size_t axis = 0; item.ranked() && axis < item.rank(); ++axis) {
    if (Size& size = (*item.shape)[axis]; !size.is_constant()) size = sizes.dimension();
  }
  return item;
}

Type with_item(const Type& sequence, const Value& item, SizeAlgebra& sizes) {
  const Type& type = expect(item, Container::tensor, "a tensor");
  if (type.element != sequence.element) {
    throw TypeError("{} cannot hold {}", to_string(sequence), to_string(type));
  }
  return join(sequence, within(Container::sequence, type), sizes);
}

std::vector<Size>::iterator axis_of(std::vector<Size>& shape, const Operation& operation) {
  const int64_t axis = operation.attributes.integer("axis");
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) {
    throw TypeError("there is no axis {} among {}", axis, shape.size());
  }
  return axis < 0 ? shape.end() + axis : shape.begin() + axis;
}

Type of_sequence(const Operation& operation) {
  const ElementType element = operation.operands.empty()
                                  ? operation.attributes.choice<ElementType>("element")
                                  : operation.operands[0]->element();
  Type type{.element = element, .container = Container::sequence, .vacant = true};
  for (const Value* item : operation.operands) type = with_item(type, *item, operation.sizes);
  return type;
}

Type of_concat(const Operation& operation, const Type& sequence) {
  Type type = item_of(sequence, operation.sizes);
  if (!type.ranked()) return type;
  if (operation.attributes.flag("new_axis")) {
    if (type.rank() == limits::rank) throw TypeError("the result would have too many axes");
    type.shape->emplace_back();
    std::shift_right(axis_of(*type.shape, operation), type.shape->end(), 1);
  }
  *axis_of(*type.shape, operation) = operation.sizes.dimension();
  return type;
}

/// Returns the length that all pieces of an axis have, if `lengths` shows one. A scalar leaves the
/// last piece what remains.
std::optional<int64_t> common_length(const Value& lengths, Size whole) {
  const std::optional<Constant> splat = splat_of(lengths);
  if (!splat || !lengths.type.ranked() || splat->integer(0) <= 0) return std::nullopt;
  const int64_t length = splat->integer(0);
  const bool is_even = lengths.type.rank() > 0 || length == 1 ||
                       (whole.is_constant() && whole.value() % length == 0);
  return is_even ? std::optional(length) : std::nullopt;
}

Type of_split(const Operation& operation) {
  Type type =
      within(Container::sequence, expect(*operation.operands[0], Container::tensor, "a tensor"));
  expect_integers(operation, 1);
  if (!type.ranked()) return type;
  const auto axis = axis_of(*type.shape, operation);
  if (operation.operands.size() > 1) {
    const std::optional<int64_t> length = common_length(*operation.operands[1], *axis);
    *axis = length ? Size(*length) : operation.sizes.dimension();
  } else if (operation.attributes.flag("keep_axes")) {
    *axis = 1;
  } else {
    type.shape->erase(axis);
  }
  return type;
}

Type of_optional(const Operation& operation) {
  const bool empty = operation.operands.empty();
  const bool of_sequence =
      empty ? operation.attributes.flag("of_sequence") : !operation.operands[0]->type.is_tensor();
  const Container container = of_sequence ? Container::optional_sequence : Container::optional;
  if (empty) return {operation.attributes.choice<ElementType>("element"), {}, container, true};
  const Container item = of_sequence ? Container::sequence : Container::tensor;
  return within(container, expect(*operation.operands[0], item, "a tensor or a sequence"));
}

Type of_optional_item(const Value& optional, SizeAlgebra& sizes) {
  if (optional.type.container == Container::optional_sequence) {
    return within(Container::sequence, optional.type);
  }
  return item_of(expect(optional, Container::optional, "an optional"), sizes);
}

}  // namespace

Type infer_container_type(const Operation& operation) {
  const auto sequence = [&]() -> const Type& {
    return expect(*operation.operands[0], Container::sequence, "a sequence");
  };
  switch (operation.op) {
    case Op::sequence: return of_sequence(operation);
    case Op::sequence_length: sequence(); return Type::tensor(ElementType::i64, {});
    case Op::sequence_at:
      expect_integers(operation, 1);
      return item_of(sequence(), operation.sizes);
    case Op::sequence_insert:
      expect_integers(operation, 2);
      return with_item(sequence(), *operation.operands[1], operation.sizes);
    case Op::sequence_erase: expect_integers(operation, 1); return sequence();
    case Op::sequence_concat: return of_concat(operation, sequence());
    case Op::sequence_split: return of_split(operation);
    case Op::optional: return of_optional(operation);
    case Op::optional_has:
      of_optional_item(*operation.operands[0], operation.sizes);
      return Type::tensor(ElementType::boolean, {});
    default: return of_optional_item(*operation.operands[0], operation.sizes);
  }
}

}  // namespace pith
