// Sequences and optionals as tensors, for formats that have no others.
#pragma once

#include "optimizer/rewrite/rule.h"

namespace pith {

/// Holds each sequence in three vectors, also across loops and branches: its items' elements, their
/// sizes, and their numbers of elements. An optional tensor is a sequence of at most one item.
/// Returns how many nodes it rewrote. That is none if a container is a port, is handed to a custom
/// operator, or has items of unknown or differing ranks.
int64_t flatten_containers(Module& module, Tier allowed);

}  // namespace pith
