// What a report says of a model's delegates.
#pragma once

#include <string>

#include "converter/pipeline/stored_model.h"
#include "tools/inspect/sections.h"

namespace pith {

/// Returns a text such as "250 of 263 operators, in 2 partitions, of which the largest has 244".
std::string share_text(const StoredModel::Delegate& delegate, const StoredModel& model);

/// Prints the operators that would fail a delegate, or that it would get wrong.
void print_hazards(const StoredModel& model);
void print_fallbacks(const StoredModel& model);

/// Sets the keys `delegates` and `fallbacks`, if the format has delegates.
void add_delegates(Json& json, const StoredModel& model);

}  // namespace pith
