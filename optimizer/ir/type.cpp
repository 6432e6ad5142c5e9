#include "optimizer/ir/type.h"

#include <algorithm>

#include "optimizer/errors/error.h"

namespace pith {

Type Type::tensor(ElementType element, std::span<const int64_t> shape) {
  return {element, std::vector<Size>(shape.begin(), shape.end())};
}

std::optional<Shape> Type::fixed_shape() const {
  if (!is_tensor() || !ranked() || !std::ranges::all_of(*shape, &Size::is_constant)) return {};
  Shape fixed;
  for (const Size size : *shape) fixed.push_back(size.value());
  return fixed;
}

bool same_shape(const Type& a, const Type& b) {
  return a.is_tensor() && b.is_tensor() && a.ranked() && a.shape == b.shape;
}

bool compatible(const Type& a, const Type& b) {
  if (a.element != b.element || a.container != b.container) return false;
  if (!a.is_tensor() || !a.ranked() || !b.ranked()) return true;
  return std::ranges::equal(*a.shape, *b.shape, [](Size x, Size y) {
    return x == y || !x.is_constant() || !y.is_constant();
  });
}

Type join(const Type& a, const Type& b, SizeAlgebra& algebra) {
  if (a.element != b.element || a.container != b.container) {
    throw Error(ErrorKind::invalid, "one value cannot be both {} and {}", to_string(a),
                to_string(b));
  }
  if (a.vacant || b.vacant) return a.vacant ? b : a;
  Type joined = a;
  if (!a.ranked() || !b.has_rank(a.rank())) {
    joined.shape.reset();
    return joined;
  }
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*joined.shape)[axis] = algebra.dimension();
  }
  return joined;
}

std::string to_string(const Type& type) {
  std::string text = name_of(type.element);
  if (!type.vacant) text += type.ranked() ? to_string(*type.shape) : "[*]";
  switch (type.container) {
    case Container::tensor: break;
    case Container::sequence: return "sequence<" + text + ">";
    case Container::optional: return "optional<" + text + ">";
    case Container::optional_sequence: return "optional<sequence<" + text + ">>";
  }
  return text;
}

}  // namespace pith
