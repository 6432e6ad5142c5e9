// How a legalization rule is written: as a function from a node to the formulas for its results.
#pragma once

#include <vector>

#include "converter/litert/forms.h"
#include "optimizer/ir/formula.h"
#include "optimizer/rewrite/rewriter.h"

namespace pith::litert {

/// A node whose operands and results all have known ranks.
struct Match {
  Formula operator[](size_t operand) const { return {builder, node.input(operand)}; }
  bool has(size_t operand) const { return node.optional_input(operand) != nullptr; }
  const Type& x() const { return node.input(0).type; }
  const Type& y() const { return node.output().type; }
  int64_t rank() const { return std::ssize(*x().shape); }

  /// An i64 vector, worked out from the operands and the model's inputs. Throws a `TypeError`, and
  /// so declines, if those do not suffice.
  Formula sizes(const std::vector<Size>& sizes) const;
  /// The node's own operator on other operands, with some attributes changed.
  Formula again(const Values& operands, const Attributes& changes = {}) const;
  /// Likewise, with only the first operand changed.
  Formula on(const Formula& first, const Attributes& changes = {}) const;

  Node& node;
  const Attributes& attributes;
  Rewriter& builder;
};

/// A formula for each result, or none to decline.
using Results = Formula::List;

bool rewrite(Node& node, Rewriter& rewriter, Results (&formulas)(const Match&));

template <Results (&formulas)(const Match&)>
Rule rule(std::string_view name, std::string_view summary, const Roots& roots) {
  return {
      .name = name,
      .summary = summary,
      .roots = roots,
      .apply = [](Node& node, Rewriter& rewriter) { return rewrite(node, rewriter, formulas); }};
}

// Formulas that several families use.

/// As i32, which is what LiteRT takes sizes and axes in.
Formula words(const Formula& x);
Formula clamped(const Formula& x, const Formula& low, const Formula& high);
/// The size of an axis, as a scalar of this type.
Formula length(const Formula& x, int64_t axis, ElementType element = ElementType::i64);
/// A vector as the one long axis of a tensor of this rank.
Formula along(const Formula& vector, int64_t axis, int64_t rank);
Formula reversed(const Formula& x, int64_t axis);
Formula swap_axes(const Formula& x, int64_t a, int64_t b);
Formula transposed_matrix(const Formula& x);

// The rows of the table, by family. These rewrite operators in terms of simpler ones:
std::vector<Rule> pairing_rules();
std::vector<Rule> function_rules();
std::vector<Rule> layer_rules();
std::vector<Rule> window_rules();
std::vector<Rule> image_rules();
std::vector<Rule> rank_rules();
// These give operands the forms that LiteRT takes, which the optimizer's rules would undo:
std::vector<Rule> unpaired_rules();
std::vector<Rule> type_rules();
std::vector<Rule> movement_rules();
std::vector<Rule> indexing_rules();

}  // namespace pith::litert
