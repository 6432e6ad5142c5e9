// What a rewrite rule is: a named function, listed in a table with where and when it applies.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "schema/operators.h"

namespace pith {

class Module;
class Node;
class Rewriter;

/// What a rewrite may change in a result.
enum class Tier : uint8_t {
  /// E: nothing but a NaN's payload.
  exact,
  /// R: rounding, and an intermediate overflow may disappear.
  rounding,
  /// Z: the sign of a zero.
  signed_zero,
  /// F: NaN, Inf, overflow and cancellation.
  fast,
};

/// `simplify` rules also run along with every later phase. See optimize.cpp for the order.
enum class Phase : uint8_t { simplify, fuse, layout, lower, finish };

/// The operators that a rule is tried on: a list, or all that have one of some traits.
struct Roots {
  Roots() = default;
  Roots(std::initializer_list<Op> ops) : ops(ops) {}
  static Roots with(int traits);
  static Roots all();

  std::vector<Op> ops;
};

struct Rule {
  std::string_view name;
  /// Before and after, in one line.
  std::string_view summary;
  Phase phase = Phase::simplify;
  /// The least it needs. For more it asks `Rewriter::allows`.
  Tier tier = Tier::exact;

  Roots roots = {};
  /// Returns whether it changed the graph. It may emit nodes and then decline, since the driver
  /// erases what is left unused; but once it has replaced a value, it must return true.
  bool (*apply)(Node& root, Rewriter& rewriter) = nullptr;

  /// Instead of those two: a pass over the whole graph, which runs whenever the local rules have
  /// come to rest. It returns how many rewrites it made, and must come to rest itself.
  int64_t (*pass)(Module& module, Tier allowed) = nullptr;

  /// For `Phase::lower`, whose rules run only on request: the ONNX operators that name it.
  std::vector<std::string_view> lowers = {};
};

}  // namespace pith
