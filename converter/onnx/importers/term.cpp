#include "converter/onnx/importers/term.h"

#include <algorithm>
#include <stdexcept>

namespace pith {

/// A bare number has no builder, and a constant that is still to be made has no operands.
struct Term::Recipe {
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
    for (const Term& operand : operands) {
      if (operand.recipe_->builder != nullptr) element = operand.element();
    }
    Values values;
    for (const Term& operand : operands) {
      const Recipe& recipe = *operand.recipe_;
      values.push_back(recipe.builder != nullptr ? recipe.value
                                                 : &builder->scalar(element, recipe.number));
    }
    if (op == Op::cast) return builder->cast(*values[0], attributes.choice<ElementType>("to"));
    if (op == Op::concat) return builder->concat(values, attributes.integer("axis"));
    return builder->emit(op, values, attributes);
  }
};

Term::Term(Builder& builder, Value& value) : recipe_(std::make_shared<Recipe>(&builder, &value)) {}

Term::Term(double number) : recipe_(std::make_shared<Recipe>(nullptr, nullptr, number)) {}

Builder& Term::builder() const {
  if (recipe_->builder == nullptr) throw std::logic_error("a bare number has no type");
  return *recipe_->builder;
}

Value& Term::value() const {
  builder();
  if (recipe_->value == nullptr) recipe_->value = &recipe_->build();
  return *recipe_->value;
}

Term emit(Op op, Term::List operands, Attributes attributes) {
  const auto typed = std::ranges::find_if(
      operands, [](const Term& operand) { return operand.recipe_->builder != nullptr; });
  Builder& builder = (typed != operands.end() ? *typed : operands.at(0)).builder();
  return Term(std::make_shared<Term::Recipe>(Term::Recipe{.builder = &builder,
                                                          .op = op,
                                                          .operands = std::move(operands),
                                                          .attributes = std::move(attributes)}));
}

Term Term::apply(Op op, List others, Attributes attributes) const {
  others.insert(others.begin(), *this);
  return emit(op, std::move(others), std::move(attributes));
}

Term Term::activate(Activation function) const {
  return apply(Op::activation, {}, {{"activation", function}});
}

Term Term::cast(ElementType to) const { return apply(Op::cast, {}, {{"to", to}}); }

Term Term::shape(int64_t start, int64_t end) const {
  return apply(Op::shape, {}, {{"start", start}, {"end", end}});
}

Term Term::size(int64_t axis) const { return shape(axis, axis == -1 ? INT64_MAX : axis + 1); }

Term Term::sizes(List sizes) const {
  for (Term& size : sizes) {
    if (size.recipe_->builder == nullptr) {
      size = integers({static_cast<int64_t>(size.recipe_->number)});
    }
  }
  return sizes.empty() ? integers({}) : concat(std::move(sizes), 0);
}

Term Term::reshape(List sizes) const {
  return apply(Op::reshape, {this->sizes(std::move(sizes))}, {{"allow_zero", true}});
}

Term Term::expand(List sizes) const { return apply(Op::expand, {this->sizes(std::move(sizes))}); }

Term Term::split_axis(int64_t axis, const Term& outer) const {
  return reshape({shape(0, axis), outer, size(axis) / outer, shape(axis + 1)});
}

Term Term::merge_axes(int64_t start, int64_t end) const {
  return reshape(
      {shape(0, start), shape(start, end).reduce(Op::reduce_prod, {0}, true), shape(end)});
}

Term Term::squeeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : apply(Op::squeeze, {integers(axes)});
}

Term Term::unsqueeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : apply(Op::unsqueeze, {integers(axes)});
}

Term Term::transpose(std::vector<int64_t> permutation) const {
  if (std::ranges::is_sorted(permutation)) return *this;
  return apply(Op::transpose, {}, {{"permutation", std::move(permutation)}});
}

Term Term::slice(int64_t axis, const Term& start) const {
  return slice(axis, start, integers({INT64_MAX}));
}

Term Term::slice(int64_t axis, const Term& start, const Term& end) const {
  return apply(Op::slice, {sizes({start}), sizes({end}), integers({axis})});
}

Term Term::pad(int64_t axis, const Term& before, const Term& after, double filler) const {
  const Term value = constant(Constant::of_reals(element(), {}, {&filler, 1}));
  return apply(Op::pad, {sizes({before, after}), value, integers({axis})});
}

Term Term::gather(const Term& indices, int64_t axis) const {
  return apply(Op::gather, {indices}, {{"axis", axis}});
}

Term Term::at(int64_t axis, int64_t index) const {
  return gather(constant(Constant::of<int64_t>({}, {index})), axis);
}

Term Term::reduce(Op op, const std::vector<int64_t>& axes, bool keep_axes) const {
  return apply(op, {integers(axes)}, {{"keep_axes", keep_axes}});
}

Term Term::sum(int64_t axis, bool keep_axes) const {
  return reduce(Op::reduce_sum, {axis}, keep_axes);
}

Term Term::constant(const Constant& constant) const {
  return Term(std::make_shared<Recipe>(Recipe{.builder = &builder(), .constant = constant}));
}

Term Term::integers(const std::vector<int64_t>& numbers) const {
  return constant(Constant::of({std::ssize(numbers)}, numbers));
}

Term Term::reals(const std::vector<double>& numbers) const {
  return constant(Constant::of_reals(element(), {std::ssize(numbers)}, numbers));
}

Term input_term(NodeImport& node, size_t index) { return {node.builder(), node.input(index)}; }

std::optional<Term> optional_term(NodeImport& node, size_t index) {
  if (node.optional_input(index) == nullptr) return std::nullopt;
  return input_term(node, index);
}

Term operator+(const Term& a, const Term& b) { return emit(Op::add, {a, b}); }
Term operator-(const Term& a, const Term& b) { return emit(Op::sub, {a, b}); }
Term operator*(const Term& a, const Term& b) { return emit(Op::mul, {a, b}); }
Term operator/(const Term& a, const Term& b) { return emit(Op::div, {a, b}); }
Term operator-(const Term& x) { return x.apply(Op::neg); }
Term operator<(const Term& a, const Term& b) { return emit(Op::less, {a, b}); }
Term operator<=(const Term& a, const Term& b) { return emit(Op::less_equal, {a, b}); }
Term operator&(const Term& a, const Term& b) { return emit(Op::and_, {a, b}); }
Term operator|(const Term& a, const Term& b) { return emit(Op::or_, {a, b}); }
Term equals(const Term& a, const Term& b) { return emit(Op::equal, {a, b}); }
Term minimum(const Term& a, const Term& b) { return emit(Op::min, {a, b}); }
Term maximum(const Term& a, const Term& b) { return emit(Op::max, {a, b}); }

Term where(const Term& condition, const Term& a, const Term& b) {
  return emit(Op::select, {condition, a, b});
}

Term concat(Term::List parts, int64_t axis) {
  return emit(Op::concat, std::move(parts), {{"axis", axis}});
}

Term matmul(const Term& a, const Term& b, Attributes attributes) {
  return emit(Op::matmul, {a, b}, std::move(attributes));
}

Term widened(const Term& x) {
  return x.element() == ElementType::f64 ? x : x.cast(ElementType::f32);
}

}  // namespace pith
