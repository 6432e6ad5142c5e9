// What a converted model needs of its inputs' sizes and what it carries between runs, in words.
#pragma once

#include <optional>
#include <vector>

#include "runtime_stub/model/model.h"
#include "tools/cli/reports.h"

namespace pith::cli {

/// The demands on a single axis become one entry, which lists the sizes that work.
std::vector<DemandReport> describe_demands(const runtime::LoadedModel& model);

std::vector<StateReport> describe_states(const runtime::LoadedModel& model);

/// The largest shapes that the inputs' ranges and demands allow. Nothing if any has no bound.
std::optional<std::vector<Shape>> largest_shapes(const runtime::LoadedModel& model);

}  // namespace pith::cli
