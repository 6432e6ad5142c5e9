// Which operators a delegate would leave to LiteRT's plain kernels. The rules are read from the
// delegates' source. Tests hold those of XNNPACK to the real one; those of the GPU have not been
// run.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "converter/litert/model/model.h"
#include "converter/pipeline/stored_model.h"

namespace pith::litert {

enum class Delegate : uint8_t { xnnpack, gpu };

/// The names are indexed by `Delegate`.
inline constexpr std::array<std::string_view, 2> delegate_names = {"xnnpack", "gpu"};

using Fallback = StoredModel::Fallback;

/// Returns the operators that the delegate refuses, in order of first appearance.
std::vector<Fallback> fallbacks(const TfliteModel& model, Delegate delegate);

}  // namespace pith::litert
