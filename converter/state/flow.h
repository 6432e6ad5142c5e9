// Follows elements from a model's inputs to its outputs, to see which output continues which input.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "optimizer/ir/graph.h"

namespace pith {

/// Returns what a value is on each way through any branches that does not fail.
Values forms_of(Value& value);

/// Whether a value is sure to be empty on some way, which is how exporters say that a step has
/// nothing new.
bool has_empty_form(Value& value);

/// How an output takes up where an input left off. A later one is the surer sign of state.
enum class Tie : uint8_t {
  none,
  /// The two are the first and the last value of something that a loop carries.
  loop,
  /// The output is the input, one number or a few, plus what no input's elements decide.
  counter,
  /// The input is concatenated with something that it has no part in, and that the output is cut
  /// from.
  delay,
  /// The input is concatenated with something, and the output is cut from the whole.
  queue,
  /// The two are a recurrent cell's first and last state.
  cell,
};

/// Answers by the ports' indices, and works out only what it is asked.
class PortFlow {
 public:
  explicit PortFlow(const Module& module) : body_(module.body()) {}

  Tie tie(size_t output, size_t input);
  /// Whether the input's elements, and not just its shape, have any part in the output.
  bool depends(size_t output, size_t input) const;

 private:
  using ValueSet = std::set<const Value*>;

  const Region& body_;
  /// The values that an input's elements are moved into, and that an output's are moved from.
  std::map<size_t, ValueSet> copies_;
  std::map<size_t, ValueSet> sources_;
};

}  // namespace pith
