// The integer that shape rules compute with: a checked int64 on the device, and in the optimizer
// also an expression over symbols. The runtime knows expressions only through `SizeExpression`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "runtime_stub/base/function_ref.h"
#include "runtime_stub/base/inline_vector.h"
#include "schema/choices.h"
#include "schema/limits.h"

namespace pith {

class Size;

/// An interned expression: equal ones have one address.
class SizeExpression {
 public:
  /// Applies a step to operands of which this is one.
  virtual Size apply(SizeStep step, std::span<const Size> operands) const = 0;
  virtual std::string to_string() const = 0;

 protected:
  ~SizeExpression() = default;
};

class Size {
 public:
  constexpr Size(int64_t value = 0) : value_(value) {}
  constexpr explicit Size(const SizeExpression& expression) : expression_(&expression) {}
  /// The result of an overflow or a division by zero. It spreads through arithmetic.
  static Size invalid();

  bool is_constant() const { return expression_ == nullptr; }
  bool is_invalid() const { return expression_ == invalid().expression_; }
  std::optional<int64_t> constant() const {
    return is_constant() ? std::optional(value_) : std::nullopt;
  }
  /// The size must be a constant.
  int64_t value() const { return value_; }
  const SizeExpression* expression() const { return expression_; }

  /// Whether two sizes are written alike. False does not mean that they differ: see `equal`.
  bool operator==(const Size&) const = default;

 private:
  int64_t value_ = 0;
  const SizeExpression* expression_ = nullptr;
};

/// Has room for two entries for each axis, as a list of pads needs.
using Sizes = InlineVector<Size, 2 * limits::rank>;

Size apply_step(SizeStep step, std::span<const Size> operands);

/// Runs a program of SizeSteps, which leaves its values on `stack`. Returns false if it is
/// malformed, or names an axis for which `dimension` has nothing. A value whose arithmetic
/// overflowed or divided by zero is left as `Size::invalid()`.
bool run_size_program(std::span<const int64_t> program,
                      FunctionRef<std::optional<Size>(size_t operand, size_t axis)> dimension,
                      Sizes& stack);

Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
Size floor_div(Size a, Size b);
/// The divisor must be positive.
Size ceil_div(Size a, Size b);
Size floor_mod(Size a, Size b);
Size min(Size a, Size b);
Size max(Size a, Size b);
Size product(std::span<const Size> sizes);
/// Returns what two sizes broadcast to, given that they do.
Size broadcast(Size a, Size b);

/// A comparison of sizes, which holds, fails, or is not known until the model runs.
class Condition {
 public:
  Condition(bool known) : truth_(known ? 1 : 0) {}
  /// The size must be 0 or 1.
  explicit Condition(Size truth) : truth_(truth) {}

  bool holds() const { return truth_ == 1; }
  bool fails() const { return truth_ == 0; }
  Size truth() const { return truth_; }

  friend Condition operator!(Condition a) { return Condition(1 - a.truth_); }
  friend Condition operator&(Condition a, Condition b) {
    return Condition(min(a.truth_, b.truth_));
  }
  friend Condition operator|(Condition a, Condition b) {
    return Condition(max(a.truth_, b.truth_));
  }

 private:
  Size truth_;
};

Condition equal(Size a, Size b);
Condition less(Size a, Size b);
Condition less_equal(Size a, Size b);
Size select(Condition condition, Size if_true, Size if_false);

std::string to_string(Size size);
/// Returns text such as "[1,3,n]".
std::string to_string(std::span<const Size> sizes);

}  // namespace pith
