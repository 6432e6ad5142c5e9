// How symbolic sizes are represented and interned. Only the size algebra includes this.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "optimizer/ir/polynomial.h"
#include "optimizer/ir/size_algebra.h"

namespace pith {

/// Both ends are included. Bounds that would overflow stay at the ends of int64.
struct Interval {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

/// What holds for a variable or an expression, worked out once from its parts.
struct SizeFacts {
  Interval range;
  /// The number of the last symbol that it involves.
  uint32_t newest_symbol = 0;
  /// How many variables it would take to write out.
  size_t length = 1;
  bool involves_data = false;
};

/// A variable of the polynomials: a symbol, or a step that polynomials cannot express.
struct Atom {
  std::optional<SizeOperation> operation;
  SizeFacts facts;

  // Only a symbol has these.
  std::string name = {};
  /// The first symbol of this name.
  Size twin = {};
};

class Expression final : public SizeExpression {
 public:
  /// Returns null for a constant or an invalid size.
  static const Expression* of(Size size);

  Size apply(SizeStep step, std::span<const Size> operands) const override;
  std::string to_string() const override;
  /// Returns null unless it is exactly one variable.
  Atom* atom() const;

  SizeAlgebra::State* state = nullptr;
  const Polynomial* terms = nullptr;
  SizeFacts facts;
  /// Its place in the order of creation, which orders the operands of commutative steps.
  size_t number = 0;

  // These are worked out on first use.
  mutable std::optional<bool> surely_not_negative;
  /// The size with each symbol replaced by the first of its name.
  mutable std::optional<Size> by_name;
};

class SizeAlgebra::State {
 public:
  Size symbol(std::string_view name, Interval range, bool is_data);
  /// Returns an opaque term, or a new symbol if that would be too long to be of use.
  Size opaque(SizeStep step, std::vector<Size> operands, Interval range);
  /// Returns the polynomial as a size, with the same bound. Nothing gives an invalid size.
  Size intern(const std::optional<Polynomial>& terms);
  Size variable(uint32_t number) { return intern(Polynomial{{{number}, 1}}); }
  SizeFacts facts_of(const Polynomial& terms) const;

  std::deque<Atom> atoms;
  std::map<const SizeExpression*, Size> dimensions_of_data;

 private:
  struct Hash {
    size_t operator()(const Polynomial& terms) const;
  };

  std::unordered_map<Polynomial, Expression, Hash> expressions_;
  std::map<std::vector<int64_t>, Size> opaque_terms_;
  std::map<std::string, Size, std::less<>> first_of_name_;
};

/// The size must be valid.
Polynomial terms_of(Size size);
Interval range_of(Size size);
Interval hull(Interval a, Interval b);

/// Returns null unless `size` is exactly one variable.
Atom* atom_of(Size size);
/// Returns none unless `size` is exactly this step.
std::span<const Size> operands_of(Size size, SizeStep step);
/// Orders expressions as they were made, and constants after them.
size_t age_of(Size size);

}  // namespace pith
