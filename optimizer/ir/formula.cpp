#include "optimizer/ir/formula.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Returns a constant target for a reshape, if 0 (copy) and -1 (infer) can stand for every symbol.
std::optional<std::vector<int64_t>> constant_target(const Type& input,
                                                    std::span<const Size> sizes) {
  std::vector<int64_t> target;
  bool others_are_positive = true;
  for (const Size size : sizes) {
    const size_t axis = target.size();
    const bool copied = input.ranked() && axis < input.rank() && input.size(axis) == size;
    if (size.is_constant() && size.value() <= 0) return std::nullopt;
    target.push_back(size.constant().value_or(copied ? 0 : -1));
    others_are_positive &= target.back() != 0 || less(0, size).holds();
  }
  const auto inferred = std::ranges::count(target, -1);
  if (inferred > (others_are_positive ? 1 : 0)) return std::nullopt;
  return target;
}

/// Emits a reshape in whose target 0 is a size like any other, in its simplest form.
Value& reshape_literally(Builder& builder, Value& x, Value& shape) {
  if (const auto sizes = contents_of(shape)) {
    if (x.type.shape == sizes) return x;
    if (const auto target = constant_target(x.type, *sizes)) {
      return builder.emit(Op::reshape, {x, builder.integers(*target)});
    }
  }
  return builder.emit(Op::reshape, {x, shape}, {{"allow_zero", true}});
}

}  // namespace

/// A bare number has no builder, and a constant that is still to be made has no operands.
struct Formula::Recipe {
  Builder* builder = nullptr;
  Value* value = nullptr;
  double number = 0;
  std::optional<Constant> constant = {};
  Op op = Op::identity;
  List operands = {};
  Attributes attributes = {};

  Value& build() const {
    if (constant) return builder->constant(*constant);
    ElementType element = ElementType::none;
    for (const Formula& operand : operands) {
      if (operand.recipe_->builder != nullptr) element = operand.element();
    }
    if (is_neutral(element)) return operands[0];
    Values values;
    for (const Formula& operand : operands) {
      const Recipe& recipe = *operand.recipe_;
      values.push_back(recipe.builder != nullptr ? recipe.value
                                                 : &builder->scalar(element, recipe.number));
    }
    if (op == Op::cast && attributes.choice<ElementType>("to") == element) return *values[0];
    if (op == Op::concat) return builder->concat(values, attributes.integer("axis"));
    if (op == Op::reshape && attributes.flag("allow_zero")) {
      return reshape_literally(*builder, *values[0], *values[1]);
    }
    return builder->emit(op, values, attributes);
  }

  /// Whether it scales by the bare number 1, or adds 0 to integers.
  bool is_neutral(ElementType element) const {
    if (operands.size() != 2 || operands[1].recipe_->builder != nullptr) return false;
    const double other = operands[1].recipe_->number;
    if (op == Op::add) return other == 0 && is_integer(element);
    return other == 1 && (op == Op::mul || op == Op::div);
  }
};

Formula::Formula(Builder& builder, Value& value)
    : recipe_(std::make_shared<Recipe>(&builder, &value)) {}

Formula::Formula(double number) : recipe_(std::make_shared<Recipe>(nullptr, nullptr, number)) {}

Builder& Formula::builder() const {
  if (recipe_->builder == nullptr) throw std::logic_error("a bare number has no type");
  return *recipe_->builder;
}

Value& Formula::value() const {
  builder();
  if (recipe_->value == nullptr) recipe_->value = &recipe_->build();
  return *recipe_->value;
}

Formula emit(Op op, Formula::List operands, Attributes attributes) {
  const auto typed = std::ranges::find_if(
      operands, [](const Formula& operand) { return operand.recipe_->builder != nullptr; });
  Builder& builder = (typed != operands.end() ? *typed : operands.at(0)).builder();
  return Formula(
      std::make_shared<Formula::Recipe>(Formula::Recipe{.builder = &builder,
                                                        .op = op,
                                                        .operands = std::move(operands),
                                                        .attributes = std::move(attributes)}));
}

Formula Formula::apply(Op op, List others, Attributes attributes) const {
  others.insert(others.begin(), *this);
  return emit(op, std::move(others), std::move(attributes));
}

Formula Formula::activate(Activation function, float alpha, float beta) const {
  return apply(Op::activation, {}, {{"activation", function}, {"alpha", alpha}, {"beta", beta}});
}

Formula Formula::cast(ElementType to) const { return apply(Op::cast, {}, {{"to", to}}); }

Formula Formula::shape(int64_t start, int64_t end) const {
  return apply(Op::shape, {}, {{"start", start}, {"end", end}});
}

Formula Formula::size(int64_t axis) const { return shape(axis, axis == -1 ? INT64_MAX : axis + 1); }

Formula Formula::count(int64_t start, int64_t end) const {
  return shape(start, end).reduce(Op::reduce_prod, {0}, true);
}

Formula Formula::sizes(List sizes) const {
  for (Formula& size : sizes) {
    if (size.recipe_->builder == nullptr) {
      size = integers({static_cast<int64_t>(size.recipe_->number)});
    }
  }
  return sizes.empty() ? integers({}) : concat(std::move(sizes), 0);
}

Formula Formula::reshape(List sizes) const {
  return apply(Op::reshape, {this->sizes(std::move(sizes))}, {{"allow_zero", true}});
}

Formula Formula::expand(List sizes) const {
  return apply(Op::expand, {this->sizes(std::move(sizes))});
}

Formula Formula::split_axis(int64_t axis, const Formula& outer) const {
  return reshape({shape(0, axis), outer, size(axis) / outer, shape(axis + 1)});
}

Formula Formula::merge_axes(int64_t start, int64_t end) const {
  return reshape({shape(0, start), count(start, end), shape(end)});
}

Formula Formula::squeeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : apply(Op::squeeze, {integers(axes)});
}

Formula Formula::unsqueeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : apply(Op::unsqueeze, {integers(axes)});
}

Formula Formula::transpose(std::vector<int64_t> permutation) const {
  if (std::ranges::is_sorted(permutation)) return *this;
  return apply(Op::transpose, {}, {{"permutation", std::move(permutation)}});
}

Formula Formula::slice(int64_t axis, const Formula& start) const {
  return slice(axis, start, integers({INT64_MAX}));
}

Formula Formula::slice(int64_t axis, const Formula& start, const Formula& end) const {
  return apply(Op::slice, {sizes({start}), sizes({end}), integers({axis})});
}

Formula Formula::pad(int64_t axis, const Formula& before, const Formula& after,
                     double filler) const {
  return apply(Op::pad, {sizes({before, after}), scalar(filler), integers({axis})});
}

Formula Formula::gather(const Formula& indices, int64_t axis) const {
  return apply(Op::gather, {indices}, {{"axis", axis}});
}

Formula Formula::at(int64_t axis, int64_t index) const {
  return gather(constant(Constant::of<int64_t>({}, {index})), axis);
}

Formula Formula::reduce(Op op, const std::vector<int64_t>& axes, bool keep_axes) const {
  return apply(op, {integers(axes)}, {{"keep_axes", keep_axes}});
}

Formula Formula::sum(int64_t axis, bool keep_axes) const {
  return reduce(Op::reduce_sum, {axis}, keep_axes);
}

Formula Formula::constant(const Constant& constant) const {
  return Formula(std::make_shared<Recipe>(Recipe{.builder = &builder(), .constant = constant}));
}

Formula Formula::integers(const std::vector<int64_t>& numbers) const {
  return constant(Constant::of({std::ssize(numbers)}, numbers));
}

Formula Formula::scalar(double number) const {
  return constant(Constant::of_reals(element(), {}, {&number, 1}));
}

Formula Formula::reals(const std::vector<double>& numbers) const {
  return constant(Constant::of_reals(element(), {std::ssize(numbers)}, numbers));
}

Formula operator+(const Formula& a, const Formula& b) { return emit(Op::add, {a, b}); }
Formula operator-(const Formula& a, const Formula& b) { return emit(Op::sub, {a, b}); }
Formula operator*(const Formula& a, const Formula& b) { return emit(Op::mul, {a, b}); }
Formula operator/(const Formula& a, const Formula& b) { return emit(Op::div, {a, b}); }
Formula operator-(const Formula& x) { return x.apply(Op::neg); }
Formula operator<(const Formula& a, const Formula& b) { return emit(Op::less, {a, b}); }
Formula operator>(const Formula& a, const Formula& b) { return b < a; }
Formula operator<=(const Formula& a, const Formula& b) { return emit(Op::less_equal, {a, b}); }
Formula operator&(const Formula& a, const Formula& b) { return emit(Op::and_, {a, b}); }
Formula operator|(const Formula& a, const Formula& b) { return emit(Op::or_, {a, b}); }
Formula equals(const Formula& a, const Formula& b) { return emit(Op::equal, {a, b}); }
Formula minimum(const Formula& a, const Formula& b) { return emit(Op::min, {a, b}); }
Formula maximum(const Formula& a, const Formula& b) { return emit(Op::max, {a, b}); }

Formula where(const Formula& condition, const Formula& a, const Formula& b) {
  return emit(Op::select, {condition, a, b});
}

Formula concat(Formula::List parts, int64_t axis) {
  return emit(Op::concat, std::move(parts), {{"axis", axis}});
}

Formula matmul(const Formula& a, const Formula& b, Attributes attributes) {
  return emit(Op::matmul, {a, b}, std::move(attributes));
}

Formula widened(const Formula& x) {
  return x.element() == ElementType::f64 ? x : x.cast(ElementType::f32);
}

Formula promoted(const Formula& x) { return is_real(x.element()) ? widened(x) : x; }

Formula log1p(const Formula& x) {
  const Formula sum = x + 1;
  return where(equals(sum, 1) | equals(x, INFINITY), x, sum.apply(Op::log) * (x / (sum - 1)));
}

}  // namespace pith
