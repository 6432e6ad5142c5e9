// A value with its builder, so that an operator's expansion reads like the formula it comes from:
//
//   const Term v = alpha * input_term(node, 2) + (1 - alpha) * gradient;
//
// C++ leaves the order of a call's operands open, and the order of nodes decides the file's bytes.
// So a term is only a recipe: it adds its nodes, operands first and from left to right, when its
// value is first asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "converter/onnx/node_import.h"

namespace pith {

class Term {
 public:
  Term(Builder& builder, Value& value);
  /// A scalar, which takes the element type of the operand beside it.
  Term(double number);
  /// In a list of sizes, a number stands for a vector of one element.
  using List = std::vector<Term>;

  Value& value() const;
  operator Value&() const { return value(); }
  Builder& builder() const;
  const Type& type() const { return value().type; }
  ElementType element() const { return value().element(); }

  /// An operator with this as its first operand. Numbers take the type of the last other term.
  Term apply(Op op, List others = {}, Attributes attributes = {}) const;
  Term activate(Activation function) const;
  Term cast(ElementType to) const;

  /// The sizes from `start` up to `end`.
  Term shape(int64_t start = 0, int64_t end = INT64_MAX) const;
  /// As a vector of one element.
  Term size(int64_t axis) const;
  /// Of a size: the vector 0, 1, ... below it.
  Term iota() const { return apply(Op::iota); }

  /// To the concatenation of `sizes`.
  Term reshape(List sizes) const;
  Term expand(List sizes) const;
  /// Makes an axis into two, of which the first has the size `outer`.
  Term split_axis(int64_t axis, const Term& outer) const;
  /// Makes one axis of those from `start` up to `end`.
  Term merge_axes(int64_t start, int64_t end = INT64_MAX) const;
  Term squeeze(const std::vector<int64_t>& axes) const;
  Term unsqueeze(const std::vector<int64_t>& axes) const;
  Term transpose(std::vector<int64_t> permutation) const;

  Term slice(int64_t axis, const Term& start) const;
  Term slice(int64_t axis, const Term& start, const Term& end) const;
  /// Negative amounts crop.
  Term pad(int64_t axis, const Term& before, const Term& after, double filler = 0) const;
  Term gather(const Term& indices, int64_t axis = 0) const;
  /// One entry of an axis, without that axis.
  Term at(int64_t axis, int64_t index) const;
  Term reduce(Op op, const std::vector<int64_t>& axes, bool keep_axes = false) const;
  Term sum(int64_t axis, bool keep_axes = false) const;

  // Constants from this term's builder.

  Term constant(const Constant& constant) const;
  Term integers(const std::vector<int64_t>& numbers) const;
  /// A vector of this term's element type.
  Term reals(const std::vector<double>& numbers) const;

 private:
  struct Recipe;
  explicit Term(std::shared_ptr<Recipe> recipe) : recipe_(std::move(recipe)) {}
  /// The concatenation of a list of sizes.
  Term sizes(List sizes) const;

  friend Term emit(Op op, List operands, Attributes attributes);

  std::shared_ptr<Recipe> recipe_;
};

/// At least one operand must be no bare number. Numbers take the type of the last such.
Term emit(Op op, Term::List operands, Attributes attributes = {});

Term input_term(NodeImport& node, size_t index);
std::optional<Term> optional_term(NodeImport& node, size_t index);

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator-(const Term& x);
Term operator<(const Term& a, const Term& b);
Term operator<=(const Term& a, const Term& b);
Term operator&(const Term& a, const Term& b);
Term operator|(const Term& a, const Term& b);
Term equals(const Term& a, const Term& b);
Term minimum(const Term& a, const Term& b);
Term maximum(const Term& a, const Term& b);
Term where(const Term& condition, const Term& a, const Term& b);
Term concat(Term::List parts, int64_t axis);
Term matmul(const Term& a, const Term& b, Attributes attributes = {});

/// As float32, unless it is float64 already.
Term widened(const Term& x);

}  // namespace pith
