// Leaves out of a comparison the entries that a cache's sliding window has dropped.
#pragma once

#include "tools/verify/runtimes/runner.h"

namespace pith::verify {

/// A file shows those entries as zeros. Returns its answer with `other`'s entries in their place.
NamedValues with_dropped_entries(const Runner& file, NamedValues answer, const NamedValues& other);

}  // namespace pith::verify
