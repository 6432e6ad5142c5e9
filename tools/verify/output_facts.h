// What a graph says about how its outputs should be judged.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "optimizer/ir/graph.h"
#include "tools/verify/difference.h"

namespace pith::verify {

struct OutputFacts {
  Meaning meaning = Meaning::plain;
  bool depends_on_random = false;
};

/// By name. The module's regions may be open or closed.
std::map<std::string, OutputFacts> output_facts(const Module& module);

/// The fewest bits that the graph itself rounds computed reals to, if fewer than float32's. A value
/// beside a rounding step then falls either way, in any two runtimes.
std::optional<int> activation_bits(const Module& module);

}  // namespace pith::verify
