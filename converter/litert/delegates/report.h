// What each delegate would make of a model: its partitions, and the operators outside them.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "converter/litert/model/model.h"
#include "converter/pipeline/stored_model.h"

namespace pith::litert {

inline constexpr std::array<std::string_view, 2> delegate_names = {"xnnpack", "gpu"};

/// Returns an entry for each of the names. An operator that lacks an operand or an axis, as in a
/// damaged file, throws `std::out_of_range`.
std::vector<StoredModel::Delegate> report_delegates(const TfliteModel& model);

}  // namespace pith::litert
