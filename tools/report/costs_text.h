// Says what a run takes, and for what that holds, or else why it is not known.
#pragma once

#include <string>

#include "converter/pipeline/stored_model.h"

namespace pith {

/// Returns a text such as "1.81 G".
std::string multiply_adds_text(uint64_t count);

// These two return what follows a figure, such as " on 2 threads, measured on the given inputs".
std::string scope_of_memory(const StoredModel::Costs& costs);
std::string scope_of_work(const StoredModel::Costs& costs);

/// Returns a text such as "depends on the inputs' shapes: batch has no range".
std::string why_unknown(const StoredModel::Costs& costs);

}  // namespace pith
