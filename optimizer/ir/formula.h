// A value with its builder, so that an operator's expansion reads like the formula it comes from:
//
//   const Formula v = alpha * velocity + (1 - alpha) * gradient;
//
// C++ leaves the order of a call's operands open, and the order of nodes decides the file's bytes.
// So a formula is only a recipe: it adds its nodes, operands first and from left to right, when its
// value is first asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"
#include "schema/choices.h"

namespace pith {

class Formula {
 public:
  Formula(Builder& builder, Value& value);
  /// A scalar, which takes the element type of the operand beside it.
  Formula(double number);
  /// In a list of sizes, a number stands for a vector of one element.
  using List = std::vector<Formula>;

  Value& value() const;
  operator Value&() const { return value(); }
  operator Values::Entry() const { return value(); }
  Builder& builder() const;
  const Type& type() const { return value().type; }
  ElementType element() const { return value().element(); }

  /// Returns another value under this one's builder.
  Formula with(Value& value) const { return {builder(), value}; }
  /// Returns the same value, from which further nodes go to a nested region.
  Formula within(Builder& nested) const { return {nested, value()}; }

  /// Applies an operator to this and `others`. Numbers take the type of the last typed operand.
  Formula apply(Op op, List others = {}, Attributes attributes = {}) const;
  Formula activate(Activation function, float alpha = 0, float beta = 0) const;
  Formula cast(ElementType to) const;

  /// Returns the sizes from `start` up to `end`.
  Formula shape(int64_t start = 0, int64_t end = INT64_MAX) const;
  /// Returns the size of an axis, as a vector of one element.
  Formula size(int64_t axis) const;
  /// Returns the vector 0, 1, ... below this size.
  Formula iota() const { return apply(Op::iota); }
  /// Returns the product of the sizes from `start` up to `end`, as a vector of one element.
  Formula count(int64_t start = 0, int64_t end = INT64_MAX) const;
  /// Returns 0, 1, ... along one axis.
  Formula positions(int64_t axis) const { return size(axis).iota(); }
  /// Returns the numbers of the axes from `first` on, whether or not the rank is known.
  Formula axes(int64_t first = 0) const { return shape().positions(0).slice(0, first); }

  /// Reshapes to the concatenation of `sizes`.
  Formula reshape(List sizes) const;
  Formula flattened() const { return apply(Op::reshape, {integers({-1})}); }
  Formula expand(List sizes) const;
  /// Makes an axis into two, of which the first has the size `outer`.
  Formula split_axis(int64_t axis, const Formula& outer) const;
  /// Makes one axis of those from `start` up to `end`.
  Formula merge_axes(int64_t start, int64_t end = INT64_MAX) const;
  Formula squeeze(const std::vector<int64_t>& axes) const;
  Formula unsqueeze(const std::vector<int64_t>& axes) const;
  Formula transpose(std::vector<int64_t> permutation) const;

  Formula slice(int64_t axis, const Formula& start) const;
  Formula slice(int64_t axis, const Formula& start, const Formula& end) const;
  /// Negative amounts crop.
  Formula pad(int64_t axis, const Formula& before, const Formula& after, double filler = 0) const;
  Formula gather(const Formula& indices, int64_t axis = 0) const;
  /// Takes one entry of an axis, without that axis.
  Formula at(int64_t axis, int64_t index) const;
  Formula reduce(Op op, const std::vector<int64_t>& axes, bool keep_axes = false) const;
  Formula sum(int64_t axis, bool keep_axes = false) const;

  // Constants from this formula's builder.

  Formula constant(const Constant& constant) const;
  Formula integers(const std::vector<int64_t>& numbers) const;
  /// These two are of this formula's element type.
  Formula scalar(double number) const;
  Formula reals(const std::vector<double>& numbers) const;

 private:
  struct Recipe;
  explicit Formula(std::shared_ptr<Recipe> recipe) : recipe_(std::move(recipe)) {}
  /// Concatenates a list of sizes.
  Formula sizes(List sizes) const;

  friend Formula emit(Op op, List operands, Attributes attributes);

  std::shared_ptr<Recipe> recipe_;
};

/// At least one operand must be no bare number. Numbers take the type of the last such.
Formula emit(Op op, Formula::List operands, Attributes attributes = {});

Formula operator+(const Formula& a, const Formula& b);
Formula operator-(const Formula& a, const Formula& b);
Formula operator*(const Formula& a, const Formula& b);
Formula operator/(const Formula& a, const Formula& b);
Formula operator-(const Formula& x);
Formula operator<(const Formula& a, const Formula& b);
Formula operator>(const Formula& a, const Formula& b);
Formula operator<=(const Formula& a, const Formula& b);
Formula operator&(const Formula& a, const Formula& b);
Formula operator|(const Formula& a, const Formula& b);
Formula equals(const Formula& a, const Formula& b);
Formula minimum(const Formula& a, const Formula& b);
Formula maximum(const Formula& a, const Formula& b);
Formula where(const Formula& condition, const Formula& a, const Formula& b);
Formula concat(Formula::List parts, int64_t axis);
Formula matmul(const Formula& a, const Formula& b, Attributes attributes = {});

/// Returns log(1 + x). It keeps the precision of a small x, by cancelling the sum's rounding error.
Formula log1p(const Formula& x);
/// Casts to float32, unless it is float64 already.
Formula widened(const Formula& x);
/// Widens floats in the same way, and leaves integers as they are.
Formula promoted(const Formula& x);

}  // namespace pith
