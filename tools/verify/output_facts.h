// What a graph says about how its outputs should be judged.
#pragma once

#include <map>
#include <string>

#include "optimizer/ir/graph.h"
#include "tools/verify/difference.h"

namespace pith::verify {

struct OutputFacts {
  Meaning meaning = Meaning::plain;
  bool depends_on_random = false;
  /// Whether it depends on a computed real that the graph rounds to 16 bits, or to 8 or fewer. A
  /// value beside a rounding step falls either way, in any two runtimes.
  bool is_rounded_to_16 = false;
  bool is_rounded_to_8 = false;
};

/// Returns the facts by the outputs' names. The module's regions may be open or closed.
std::map<std::string, OutputFacts> output_facts(const Module& module);

}  // namespace pith::verify
