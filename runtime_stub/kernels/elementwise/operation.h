// An elementwise operation as a row function for each compute type, and the shape rules it needs.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "runtime_stub/kernels/elementwise/row_map.h"

namespace pith::runtime {

using RowFunction = void (*)(const Row&);

/// Applies a function of one or two elements.
template <class T, auto function>
void each(const Row& row) {
  const int64_t count = row.count;
  const T* a = row.operand<T>(0);
  if constexpr (std::is_invocable_v<decltype(function), T>) {
    auto* result = row.results<decltype(function(T()))>();
    for (int64_t i = 0; i < count; ++i) result[i] = function(a[i]);
  } else {
    const T* b = row.operand<T>(1);
    auto* result = row.results<decltype(function(T(), T()))>();
    for (int64_t i = 0; i < count; ++i) result[i] = function(a[i], b[i]);
  }
}

/// An entry is null where the shape rule refuses the type.
struct Operation {
  template <auto function>
  static constexpr Operation on_reals() {
    return {each<float, function>, each<double, function>};
  }
  template <auto real, auto integer = real>
  static constexpr Operation on_numbers() {
    return {each<float, real>, each<double, real>, each<int64_t, integer>, each<uint64_t, integer>};
  }

  /// Runs an operator whose result has its operands' type.
  Status run(const KernelCall& call) const;
  /// Runs one whose result is boolean.
  Status test(const KernelCall& call) const;
  /// values[i] = operation(values[i], others[i])
  void update(ElementType type, void* values, const void* others, int64_t count) const;

  RowFunction f32 = nullptr;
  RowFunction f64 = nullptr;
  RowFunction i64 = nullptr;
  RowFunction u64 = nullptr;
  /// Without it, booleans compute as i64.
  RowFunction boolean = nullptr;
};

template <const Operation& operation>
Status run_operation(const KernelCall& call) {
  return operation.run(call);
}

template <const Operation& operation>
Status run_test(const KernelCall& call) {
  return operation.test(call);
}

/// Takes any but `replace`.
const Operation& operation_of(Combine combine);

/// NaN wins, and -0 is below +0.
inline constexpr auto smaller = []<class T>(T a, T b) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    const T zero_or_equal = std::copysign(T{1}, a) < 0 ? a : b;
    return std::isnan(a) ? a : a == b ? zero_or_equal : a < b ? a : b;
  } else {
    return a < b ? a : b;
  }
};
inline constexpr auto larger = []<class T>(T a, T b) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return -smaller(-a, -b);
  } else {
    return a < b ? b : a;
  }
};

/// Rounds to the nearest integer, ties to even.
inline constexpr auto rounded = []<class T>(T x) -> T {
  // From here on every value is an integer, so adding it drops the fraction.
  constexpr T whole = 1 / std::numeric_limits<T>::epsilon();
  return std::abs(x) < whole ? std::copysign(std::abs(x) + whole - whole, x) : x;
};

bool require_number(ShapeRule& rule, size_t operand);
bool require_real(ShapeRule& rule, size_t operand);

// Shape rules, by the types that they accept.

/// Accepts any mix of types, and only broadcasts.
void broadcast_shape(ShapeRule& rule);
void any_shape(ShapeRule& rule);
void number_shape(ShapeRule& rule);
void real_shape(ShapeRule& rule);

}  // namespace pith::runtime
