// Reads float32 arithmetic as the formula that it computes, so that a fusion matches a meaning
// however an exporter ordered and grouped it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "optimizer/ir/builder.h"
#include "schema/choices.h"

namespace pith {

/// Whether a number that was worked out from a graph's constants is `wanted`, but for their having
/// been rounded to float32.
bool is_rounded(double number, double wanted);

/// Returns the finite number that an elementwise node's operand is, if it leaves the shape alone.
std::optional<double> number_operand(const Node& node, size_t index);

/// Returns the node that made this value, if that is this activation.
Node* activation_of(const Value& value, Activation function);

/// `factor * x + offset`, with x as far back as additions of and products with numbers lead.
struct Affine {
  static Affine of(Value& value);

  Value* x;
  double factor = 1;
  double offset = 0;
};

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> as_cubic(const Value& value, const Value& x);

/// What a tree of products, quotients and negations comes to, as far back as nothing else reads it.
struct Product {
  /// Returns nothing unless the node is such a tree's root, which takes in any scaling after it.
  static std::optional<Product> of(const Node& root);

  /// Takes out one factor that is this value, if there is one.
  bool remove(const Value& factor);
  /// Multiplies `first` by all that is left.
  Value& emit(Builder& builder, Value& first) const;

  double coefficient = 1;
  Values factors;
  Values divisors;
};

}  // namespace pith
