// The nodes that have a form in half floats, and the names by which flags and plans know them.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// A float32 node that the runtime could also run on half floats.
struct Layer {
  bool is_narrow() const { return why_wide.empty(); }

  /// It is unique in the module, and can stand on a line of a plan.
  std::string name;
  Node* node;
  std::string_view why_wide = {};
  /// Its result is this power of two times what the source computes.
  int exponent = 0;
};

/// Returns the layers of an optimized module, in the order of `walk`.
std::vector<Layer> find_layers(const Module& module);

/// Also returns the other nodes that give float32 or have regions. Layers keep their names.
std::vector<Layer> name_nodes(const Module& module);

/// Returns a text as one word of a plan.
std::string as_word(std::string_view text);

/// Returns the layer of this name, or else those whose name or source nodes fit it as a pattern.
/// Throws a usage error if there is none.
std::vector<Layer*> layers_named(std::span<Layer> layers, std::string_view pattern);
/// Does the same for several names, in time that does not grow with the product of the two counts.
std::vector<Layer*> layers_named(std::span<Layer> layers, const std::set<std::string>& patterns);

/// The value may be null.
bool is_float32(const Value* value);

bool has_half_form(const Node& node);

/// Returns the positions of the operands that a layer takes as half floats once it is narrowed.
std::vector<size_t> half_operands(const Node& node);

/// Returns the source's own node within an origin, without the subgraphs and calls around it.
std::string_view innermost(std::string_view origin);

/// Puts another node in the place of one with a single result, and gives that result's uses to it.
Node& replace_node(Node& old, Op op, Attributes attributes);

}  // namespace pith
