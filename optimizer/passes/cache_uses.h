// What the passes over KV caches share: how a cache is extended, and how its readers are moved.
#pragma once

#include "optimizer/ir/builder.h"

namespace pith {

/// Whether the use is an attention's keys or values.
bool is_attended(Use use);

/// Whether the node's result is its first operand with further entries.
bool extends_cache(const Node& node);

/// Gives the readers of a node's result another value, with its label, and erases the node.
void replace_node(Node& node, Value& replacement);

/// Works out anew what a `shape` or `sizes` node gives, with `redirect` saying where each axis that
/// it needs is to be read. Returns false, and changes nothing, if that does not suffice.
bool reread_sizes(Node& reader, FunctionRef<std::optional<SizeSource>(SizeSource)> redirect);

/// Does so where one operand is a view, which `stored` has the sizes of in any order.
bool reread_sizes(Use use, Value& stored);

/// Offers each use of a view to `take_over`, which returns whether it has removed that use. Erases
/// the view if none is left, and returns whether it has.
bool bypass(Value& view, FunctionRef<bool(Use)> take_over);

}  // namespace pith
