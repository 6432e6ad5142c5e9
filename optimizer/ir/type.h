// What is known of a value before the model runs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optimizer/ir/size_algebra.h"
#include "runtime_stub/base/tensor.h"

namespace pith {

struct Type {
  static Type tensor(ElementType element, std::span<const int64_t> shape);

  bool is_tensor() const { return container == Container::tensor; }
  bool ranked() const { return shape.has_value(); }
  /// These four need a known rank. A negative axis counts from the end.
  size_t rank() const { return shape->size(); }
  int64_t from_front(int64_t axis) const { return axis < 0 ? axis + std::ssize(*shape) : axis; }
  Size size(int64_t axis) const { return (*shape)[from_front(axis)]; }
  Size count() const { return product(*shape); }
  bool has_rank(size_t wanted) const { return ranked() && rank() == wanted; }
  bool is_surely_empty() const { return ranked() && count() == 0; }
  /// Returns the shape of a tensor whose sizes are all numbers.
  std::optional<Shape> fixed_shape() const;

  bool operator==(const Type&) const = default;

  ElementType element = ElementType::none;
  /// It is absent where even the rank is unknown. For a container it describes the items, and a
  /// size that is not a number says nothing: it may differ from item to item.
  std::optional<std::vector<Size>> shape = {};
  Container container = Container::tensor;
  /// Whether it is a container that surely holds no tensor, and so says nothing against any shape.
  bool vacant = false;
};

/// Whether both are tensors of known and surely equal shapes.
bool same_shape(const Type& a, const Type& b);

/// Whether one value could have both types.
bool compatible(const Type& a, const Type& b);

/// Returns the type that covers both. Throws unless their elements and containers agree.
Type join(const Type& a, const Type& b, SizeAlgebra& algebra);

/// Spells a type as "f32[1,n]", "i64[*]" (of unknown rank) or "sequence<f32[2]>".
std::string to_string(const Type& type);

}  // namespace pith
