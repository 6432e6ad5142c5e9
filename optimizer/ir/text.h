// The IR as text, for people and for tests. It parses back.
//
//   graph(%x: f32[n,3], %gain: f32[] = f32[] 2, %go: bool[]) {   # %gain has a default
//     %w = f32[4,3] ...                                          # a named constant
//     %y = dense(%x, %w, _, _) {activation=relu} : f32[n,4]      # _ is an absent operand
//     %z = if(%go) : f32[n,4] {
//       %scaled = mul(%y, f32[4] [1, 2, 3, 4]) : f32[n,4]
//       yield %scaled
//     } {
//       fail "not here"
//     }
//     %sum = loop(i64[] 3, bool[] true, %z) : f32[n,4] (%i: i64[], %s: f32[n,4]) {
//       yield bool[] true, %s
//     }
//     yield %sum as "total", %y                                  # outputs go by their labels
//   }
//
// Result types may be left out, except for `custom`. A constant is a type followed by a list, by
// one value for all elements, or by `...` for values that are left out, where the parser makes some
// up. A size is an expression over names; `?` is an unknown size, and `?3` a certain one.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

struct PrintOptions {
  /// Prints `...` for the values of weights.
  bool brief = true;
  /// Numbers the values and leaves out all types but the inputs', so that equal graphs print alike.
  bool structure_only = false;
};

std::string print(const Module& module, const PrintOptions& options = {});

/// Returns the names and the values of a node's attributes, as `print` spells them.
std::vector<std::pair<std::string_view, std::string>> attribute_texts(const Node& node);

/// Folds nothing. Throws an `Error` that names the line.
std::unique_ptr<Module> parse(std::string_view text);

}  // namespace pith
