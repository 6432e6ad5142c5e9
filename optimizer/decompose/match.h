// How a decomposition, or a back end's own rule, is written: as a function from a node to the
// formulas for its results.
#pragma once

#include <vector>

#include "optimizer/ir/formula.h"
#include "optimizer/rewrite/rewriter.h"

namespace pith {

/// A node whose operands and results all have known ranks.
struct Match {
  Formula operator[](size_t operand) const { return {builder, node.input(operand)}; }
  bool has(size_t operand) const { return node.optional_input(operand) != nullptr; }
  const Type& x() const { return node.input(0).type; }
  const Type& y() const { return node.output().type; }
  int64_t rank() const { return std::ssize(*x().shape); }

  /// Returns an i64 vector, worked out from the operands and the model's inputs. Throws a
  /// `TypeError`, and so declines, if those do not suffice.
  Formula sizes(const std::vector<Size>& sizes) const;
  /// Emits the node's own operator on other operands, with some attributes changed.
  Formula again(const Values& operands, const Attributes& changes = {}) const;
  /// Does the same with only the first operand changed.
  Formula on(const Formula& first, const Attributes& changes = {}) const;

  Node& node;
  const Attributes& attributes;
  Rewriter& builder;
};

/// A formula for each result, or none to decline.
using Results = Formula::List;

/// Makes a rule that replaces a node's results with their formulas.
Rule rule(std::string_view name, std::string_view summary, Roots roots,
          Results (*formulas)(const Match&));

// Formulas that several families use.

/// Casts to i32, in which other formats take sizes, axes and indices.
Formula words(const Formula& x);
/// Returns a constant vector of i32, from the builder of `like`.
Formula word_list(const Formula& like, const std::vector<int64_t>& numbers);
Formula clamped(const Formula& x, const Formula& low, const Formula& high);
/// Returns the size of an axis, as a scalar of this type.
Formula length(const Formula& x, int64_t axis, ElementType element = ElementType::i64);
/// Makes a vector the one long axis of a tensor of this rank.
Formula along(const Formula& vector, int64_t axis, int64_t rank);
Formula reversed(const Formula& x, int64_t axis);
Formula swap_axes(const Formula& x, int64_t a, int64_t b);
Formula transposed_matrix(const Formula& x);

}  // namespace pith
