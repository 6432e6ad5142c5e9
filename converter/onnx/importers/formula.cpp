#include "converter/onnx/importers/formula.h"

#include <algorithm>
#include <stdexcept>

namespace pith {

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
    Values values;
    for (const Formula& operand : operands) {
      const Recipe& recipe = *operand.recipe_;
      values.push_back(recipe.builder != nullptr ? recipe.value
                                                 : &builder->scalar(element, recipe.number));
    }
    if (op == Op::cast) return builder->cast(*values[0], attributes.choice<ElementType>("to"));
    if (op == Op::concat) return builder->concat(values, attributes.integer("axis"));
    return builder->emit(op, values, attributes);
  }
};

Formula::Formula(Builder& builder, Value& value) : recipe_(std::make_shared<Recipe>(&builder, &value)) {}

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
  return Formula(std::make_shared<Formula::Recipe>(Formula::Recipe{.builder = &builder,
                                                          .op = op,
                                                          .operands = std::move(operands),
                                                          .attributes = std::move(attributes)}));
}

Formula Formula::apply(Op op, List others, Attributes attributes) const {
  others.insert(others.begin(), *this);
  return emit(op, std::move(others), std::move(attributes));
}

Formula Formula::activate(Activation function) const {
  return apply(Op::activation, {}, {{"activation", function}});
}

Formula Formula::cast(ElementType to) const { return apply(Op::cast, {}, {{"to", to}}); }

Formula Formula::shape(int64_t start, int64_t end) const {
  return apply(Op::shape, {}, {{"start", start}, {"end", end}});
}

Formula Formula::size(int64_t axis) const { return shape(axis, axis == -1 ? INT64_MAX : axis + 1); }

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

Formula Formula::expand(List sizes) const { return apply(Op::expand, {this->sizes(std::move(sizes))}); }

Formula Formula::split_axis(int64_t axis, const Formula& outer) const {
  return reshape({shape(0, axis), outer, size(axis) / outer, shape(axis + 1)});
}

Formula Formula::merge_axes(int64_t start, int64_t end) const {
  return reshape(
      {shape(0, start), shape(start, end).reduce(Op::reduce_prod, {0}, true), shape(end)});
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

Formula Formula::pad(int64_t axis, const Formula& before, const Formula& after, double filler) const {
  const Formula value = constant(Constant::of_reals(element(), {}, {&filler, 1}));
  return apply(Op::pad, {sizes({before, after}), value, integers({axis})});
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

Formula Formula::reals(const std::vector<double>& numbers) const {
  return constant(Constant::of_reals(element(), {std::ssize(numbers)}, numbers));
}

Formula input_term(NodeImport& node, size_t index) { return {node.builder(), node.input(index)}; }

std::optional<Formula> optional_term(NodeImport& node, size_t index) {
  if (node.optional_input(index) == nullptr) return std::nullopt;
  return input_term(node, index);
}

Formula operator+(const Formula& a, const Formula& b) { return emit(Op::add, {a, b}); }
Formula operator-(const Formula& a, const Formula& b) { return emit(Op::sub, {a, b}); }
Formula operator*(const Formula& a, const Formula& b) { return emit(Op::mul, {a, b}); }
Formula operator/(const Formula& a, const Formula& b) { return emit(Op::div, {a, b}); }
Formula operator-(const Formula& x) { return x.apply(Op::neg); }
Formula operator<(const Formula& a, const Formula& b) { return emit(Op::less, {a, b}); }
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

}  // namespace pith
