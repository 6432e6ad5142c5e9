// What a rewrite rule is: a named function, listed in a table with where and when it applies.
#pragma once

#include <cstdint>
#include <functional>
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
  /// Returns whether it changed the graph. It may emit nodes and then decline, since the driver
  /// erases what is left unused; but once it has replaced a value, it must return true.
  using Apply = std::function<bool(Node& root, Rewriter& rewriter)>;
  /// Runs over the whole graph whenever the local rules have come to rest. It returns how many
  /// rewrites it made, and must come to rest itself.
  using Pass = int64_t (*)(Module& module, Tier allowed);

  std::string_view name;
  /// The graph before and after, in one line.
  std::string_view summary;
  Phase phase = Phase::simplify;
  /// The least tier that it needs. For more it asks `Rewriter::allows`.
  Tier tier = Tier::exact;
  /// A rule has either `roots` and `apply`, or `pass`.
  Roots roots = {};
  Apply apply = nullptr;
  Pass pass = nullptr;
  /// The ONNX operators that name a rule of `Phase::lower`, which runs only on request.
  std::vector<std::string_view> lowers = {};
};

// These make the rows of a family's table.
Rule rule(std::string_view name, std::string_view summary, Roots roots, Rule::Apply apply,
          Phase phase = Phase::simplify, Tier tier = Tier::exact);
Rule graph_pass(std::string_view name, std::string_view summary, Rule::Pass pass,
                Phase phase = Phase::simplify, Tier tier = Tier::exact);

}  // namespace pith
