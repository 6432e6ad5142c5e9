// Works out single elements of the tensors that follow from sizes alone, such as masks and
// positions, as formulas in their indices.
//
// A claim about all elements is proved case by case. Each case puts sums of new symbols in the
// place of the sizes and the indices, so that the algebra can decide every comparison: the keys
// after query i are those at i + 1 + d, for any d.
#pragma once

#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "optimizer/ir/graph.h"
#include "optimizer/ir/size_substitution.h"

namespace pith {

/// An integer or a truth value is a size. A float is known only where it is one number.
using Element = std::variant<Size, double>;
using Index = std::vector<Size>;

class Elements {
 public:
  /// Each of the `assumed` symbols is taken to be the size that it maps to.
  explicit Elements(SizeAlgebra& sizes, std::map<SizeKey, Size> assumed = {})
      : sizes_(sizes), assumed_(std::move(assumed)) {}

  /// The index must lie within the value's shape. Returns nothing where data may decide.
  std::optional<Element> at(const Value& value, const Index& index);
  /// Takes an index into a larger shape, which the value is broadcast to.
  std::optional<Element> broadcast_at(const Value& value, const Index& index,
                                      const std::vector<Size>& shape);
  /// Returns what all elements of an integer tensor are, if they are the same.
  std::optional<Size> uniform(const Value& value);

 private:
  /// A float cannot be a formula, so a truth value that it depends on is tried both ways.
  std::optional<Element> in_every_case(FunctionRef<std::optional<Element>()> work_out);
  Size guess(Size truth);

  // These three do the work of the public ones, under the current guesses.
  std::optional<Element> follow(const Value& value, const Index& index);
  std::optional<Element> spread(const Value& value, const Index& index,
                                const std::vector<Size>& shape);
  std::optional<Size> follow_any(const Value& value);

  Size assuming(Size size) const;
  std::vector<Size> shape_of(const Value& value) const;
  /// Returns an index that may be any.
  Index anywhere(size_t rank);
  std::optional<Size> integer_at(const Value& value, const Index& index);
  std::optional<std::vector<Size>> integers_of(const Value* value) const;

  std::optional<Element> listed(const Value& value, const Index& index) const;
  std::optional<Element> computed(const Node& node, const Index& index);
  std::optional<Element> of_elementwise(const Node& node, const Index& index);
  std::optional<Element> of_view(const Node& node, const Index& index);
  std::optional<Element> of_slice(const Node& node, Index index);
  std::optional<Element> of_concat(const Node& node, Index index);
  std::optional<Element> of_gather(const Node& node, const Index& index);
  std::optional<Element> of_scatter(const Node& node, const Index& index);
  std::optional<Element> of_sum(const Node& node, const Index& index);

  SizeAlgebra& sizes_;
  std::map<SizeKey, Size> assumed_;
  std::vector<std::pair<Size, bool>> guesses_;
  /// Nothing is remembered, so a graph that reads its values twice could take forever.
  int steps_left_ = 2000;
};

}  // namespace pith
