#include "optimizer/ir/elements.h"

#include <algorithm>

#include "optimizer/ir/contents.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using enum ElementType;
using Known = std::optional<Element>;

Element element_of(const Constant& constant, int64_t index) {
  if (is_real(constant.element())) return constant.real(index);
  return Size(constant.integer(index));
}

/// Float32 arithmetic gives the rounded result of that on doubles.
Known of_reals(Op op, double a, double b, ElementType result) {
  const auto truth = [](bool holds) { return Size(holds ? 1 : 0); };
  const auto rounded = [&](double number) {
    return result == f32 ? Known(static_cast<float>(number)) : std::nullopt;
  };
  switch (op) {
    case Op::cast:
      if (result == boolean) return truth(a != 0);
      return is_integer(result) && (a == 0 || a == 1) ? truth(a != 0) : rounded(a);
    case Op::neg: return -a;
    case Op::add: return rounded(a + b);
    case Op::sub: return rounded(a - b);
    case Op::mul: return rounded(a * b);
    case Op::equal: return truth(a == b);
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    default: return std::nullopt;
  }
}

Known of_integers(Op op, std::span<const Size> operands, ElementType result) {
  const bool is_truth = less_equal(0, operands[0]).holds() && less_equal(operands[0], 1).holds();
  if (op == Op::cast && is_truth) {
    if (!is_real(result)) return operands[0];
    if (operands[0].is_constant()) return static_cast<double>(operands[0].value());
  }
  if (result != i64 && result != i32 && result != boolean) return std::nullopt;
  const std::optional<Size> size = apply_to_contents(op, operands, result);
  return size ? Known(*size) : std::nullopt;
}

}  // namespace

Known Elements::at(const Value& value, const Index& index) {
  return in_every_case([&] { return follow(value, index); });
}

Known Elements::broadcast_at(const Value& value, const Index& index,
                             const std::vector<Size>& shape) {
  return in_every_case([&] { return spread(value, index, shape); });
}

std::optional<Size> Elements::uniform(const Value& value) {
  const Known element = in_every_case([&] { return Known(follow_any(value)); });
  return element ? std::optional(std::get<Size>(*element)) : std::nullopt;
}

/// Counts through the guesses as through a binary number.
Known Elements::in_every_case(FunctionRef<Known()> work_out) {
  guesses_.clear();
  const Known first = work_out();
  while (first) {
    while (!guesses_.empty() && guesses_.back().second) guesses_.pop_back();
    if (guesses_.empty()) return first;
    guesses_.back().second = true;
    if (work_out() != first) break;
  }
  return std::nullopt;
}

Size Elements::guess(Size truth) {
  if (truth.is_constant()) return truth;
  auto known = std::ranges::find(guesses_, truth, &std::pair<Size, bool>::first);
  if (known == guesses_.end()) known = guesses_.insert(known, {truth, false});
  return known->second ? 1 : 0;
}

Size Elements::assuming(Size size) const {
  return substitute(size, [&](Size symbol) {
    const auto found = assumed_.find(symbol.expression());
    return found != assumed_.end() ? found->second : symbol;
  });
}

std::vector<Size> Elements::shape_of(const Value& value) const {
  std::vector<Size> shape = *value.type.shape;
  for (Size& size : shape) size = assuming(size);
  return shape;
}

Index Elements::anywhere(size_t rank) {
  Index index(rank);
  for (Size& place : index) place = sizes_.dimension();
  return index;
}

std::optional<Size> Elements::integer_at(const Value& value, const Index& index) {
  const Known element = is_real(value.element()) ? std::nullopt : follow(value, index);
  return element ? std::optional(std::get<Size>(*element)) : std::nullopt;
}

std::optional<std::vector<Size>> Elements::integers_of(const Value* value) const {
  std::optional<std::vector<Size>> all = value != nullptr ? contents_of(*value) : std::nullopt;
  if (!all || std::ranges::any_of(*all, involves_data)) return std::nullopt;
  for (Size& size : *all) size = assuming(size);
  return all;
}

Known Elements::follow(const Value& value, const Index& index) {
  if (--steps_left_ < 0 || !value.type.is_tensor() || !value.type.has_rank(index.size())) return {};
  if (const Known element = listed(value, index)) return element;
  const Node* node = value.producer();
  return node != nullptr && is_ranked(*node) ? computed(*node, index) : std::nullopt;
}

Known Elements::spread(const Value& value, const Index& index, const std::vector<Size>& shape) {
  if (!value.type.ranked() || value.type.rank() > index.size()) return std::nullopt;
  Index own = shape_of(value);
  const size_t missing = index.size() - own.size();
  for (size_t axis = 0; axis < own.size(); ++axis) {
    const bool is_whole = own[axis] == assuming(shape[missing + axis]);
    own[axis] = own[axis] == 1 ? 0 : is_whole ? index[missing + axis] : sizes_.dimension();
  }
  return follow(value, own);
}

std::optional<Size> Elements::follow_any(const Value& value) {
  if (!value.type.ranked()) return std::nullopt;
  const SizeAlgebra::Mark start = sizes_.mark();
  const std::optional<Size> any = integer_at(value, anywhere(value.type.rank()));
  return any && !involves_symbol_since(*any, start) ? any : std::nullopt;
}

/// Reads a constant, or the contents that inference has found.
Known Elements::listed(const Value& value, const Index& index) const {
  const Constant* constant = value.constant();
  if (constant != nullptr && constant->is_uniform()) return element_of(*constant, 0);
  const std::optional<Shape> shape = value.type.fixed_shape();
  if (!shape) return std::nullopt;
  Size flat = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if ((*shape)[axis] != 1) flat = flat * (*shape)[axis] + index[axis];
  }
  if (!flat.is_constant() || flat.value() < 0 || flat.value() >= element_count(*shape)) return {};
  if (constant != nullptr) return element_of(*constant, flat.value());
  const std::optional<std::vector<Size>> contents = integers_of(&value);
  return contents ? Known((*contents)[flat.value()]) : std::nullopt;
}

Known Elements::computed(const Node& node, const Index& index) {
  if (node.has(trait::elementwise)) return of_elementwise(node, index);
  switch (node.op()) {
    case Op::iota: return index[0];
    case Op::expand:
    case Op::tile: return spread(node.input(0), index, *node.output().type.shape);
    case Op::identity:
    case Op::reshape:
    case Op::squeeze:
    case Op::unsqueeze: return of_view(node, index);
    case Op::transpose: {
      const std::vector<int64_t> order = full_permutation(node.attributes(), index.size());
      Index source(index.size());
      for (size_t axis = 0; axis < index.size(); ++axis) source[order[axis]] = index[axis];
      return follow(node.input(0), source);
    }
    case Op::slice: return of_slice(node, index);
    case Op::concat: return of_concat(node, index);
    case Op::gather: return of_gather(node, index);
    case Op::scatter_nd: return of_scatter(node, index);
    case Op::reduce_sum:
    case Op::accumulate: return of_sum(node, index);
    default: return std::nullopt;
  }
}

Known Elements::of_elementwise(const Node& node, const Index& index) {
  const Type& result = node.output().type;
  std::vector<Size> integers;
  std::vector<double> reals;
  // One operand may decide these two, whatever the data make of the other.
  const bool is_logical =
      result.element == boolean && (node.op() == Op::and_ || node.op() == Op::or_);
  const Element deciding = Size(node.op() == Op::or_ ? 1 : 0);
  for (const Value* operand : node.inputs()) {
    const Known element = spread(*operand, index, *result.shape);
    if (is_logical && element == deciding) return element;
    if (!element && is_logical) continue;
    if (!element) return std::nullopt;
    if (const double* real = std::get_if<double>(&*element)) {
      reals.push_back(*real);
      continue;
    }
    integers.push_back(std::get<Size>(*element));
    if (is_real(result.element) && operand->element() == boolean) integers[0] = guess(integers[0]);
    if (node.op() == Op::select && integers[0].is_constant()) {
      return spread(node.input(integers[0] == 0 ? 2 : 1), index, *result.shape);
    }
  }
  if (is_logical && integers.size() < 2) return std::nullopt;
  if (reals.empty()) return of_integers(node.op(), integers, result.element);
  return integers.empty() ? of_reals(node.op(), reals[0], reals.back(), result.element) : Known();
}

/// The index is lost, unless only axes of size 1 come and go.
Known Elements::of_view(const Node& node, const Index& index) {
  const std::vector<Size> to = shape_of(node.output());
  Index source = shape_of(node.input(0));
  size_t next = 0;
  for (Size& size : source) {
    while (next < to.size() && to[next] == 1) ++next;
    if (size != 1 && (next == to.size() || to[next] != size)) {
      return follow(node.input(0), anywhere(source.size()));
    }
    size = size == 1 ? 0 : index[next++];
  }
  return follow(node.input(0), source);
}

Known Elements::of_slice(const Node& node, Index index) {
  const std::optional<std::vector<Size>> starts = integers_of(&node.input(1));
  const Value* steps = node.optional_input(4);
  if (!starts || (steps != nullptr && !is_splat(*steps, 1))) return std::nullopt;
  const auto axes = node.optional_input(3) != nullptr ? constant_axes(&node.input(3), index.size())
                                                      : consecutive(0, std::ssize(*starts));
  if (!axes || axes->size() != starts->size() || axes->size() > index.size()) return std::nullopt;
  const std::vector<Size> shape = shape_of(node.input(0));
  for (size_t i = 0; i < axes->size(); ++i) {
    const Size start = (*starts)[i];
    Size& place = index[(*axes)[i]];
    place = place + select(less(start, 0), max(start + shape[(*axes)[i]], 0), start);
  }
  return follow(node.input(0), index);
}

Known Elements::of_concat(const Node& node, Index index) {
  const int64_t axis = axis_of(node);
  for (const Value* part : node.inputs()) {
    const Size length = assuming(part->type.size(axis));
    const Condition is_within = less(index[axis], length);
    if (is_within.holds()) return follow(*part, index);
    if (!is_within.fails()) break;
    index[axis] = index[axis] - length;
  }
  return std::nullopt;
}

Known Elements::of_gather(const Node& node, const Index& index) {
  const auto first = index.begin() + axis_of(node);
  const auto last = first + std::ssize(*node.input(1).type.shape);
  const std::optional<Size> place = integer_at(node.input(1), {first, last});
  Index source(index.begin(), first);
  source.push_back(place && less_equal(0, *place).holds() ? *place : sizes_.dimension());
  source.insert(source.end(), last, index.end());
  return follow(node.input(0), source);
}

/// Exporters write `x[:, :, :, :n] = y` so. It is followed where it overwrites all, each in place.
Known Elements::of_scatter(const Node& node, const Index& index) {
  const Value& places = node.input(1);
  const bool replaces = node.attributes().choice<Combine>("combine") == Combine::replace;
  if (!replaces || shape_of(node.input(2)) != shape_of(node.output()) ||
      !places.type.has_rank(index.size() + 1) || places.type.size(-1) != std::ssize(index)) {
    return std::nullopt;
  }
  Index any = anywhere(index.size() + 1);
  const std::vector<Size> shape = shape_of(node.output());
  for (size_t axis = 0; axis < index.size(); ++axis) {
    any.back() = static_cast<int64_t>(axis);
    if (shape[axis] != 1 && integer_at(places, any) != any[axis]) return std::nullopt;
  }
  return follow(node.input(2), index);
}

/// Counts the terms of a sum or a running sum, where they are all the same.
Known Elements::of_sum(const Node& node, const Index& index) {
  const Value& x = node.input(0);
  const std::optional<Size> term = follow_any(x);
  const auto axes = constant_axes(node.optional_input(1), x.type.rank());
  if (!term || !axes) return std::nullopt;
  Size count = 1;
  if (node.op() == Op::reduce_sum) {
    for (const int64_t axis : *axes) count = count * assuming(x.type.size(axis));
    return *term * count;
  }
  const Attributes& attributes = node.attributes();
  if (attributes.choice<Combine>("combine") != Combine::add || attributes.flag("reverse"))
    return {};
  return *term * (index[axes->front()] + (attributes.flag("exclusive") ? 0 : 1));
}

}  // namespace pith
