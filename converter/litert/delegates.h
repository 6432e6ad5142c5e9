// Which operators a delegate would leave to LiteRT's plain kernels. The rules are read from the
// delegates' source. Tests hold those of XNNPACK to the real one; those of the GPU have not been
// run.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "converter/litert/model.h"

namespace pith::litert {

enum class Delegate : uint8_t { xnnpack, gpu };

/// Indexed by `Delegate`.
inline constexpr std::array<std::string_view, 2> delegate_names = {"xnnpack", "gpu"};

/// The operators of one kind that leave a delegate for one reason.
struct Fallback {
  std::string_view name;
  std::string reason;
  int64_t count = 0;
  /// The name of the first one's result.
  std::string first;
};

/// In order of first appearance.
std::vector<Fallback> fallbacks(const TfliteModel& model, Delegate delegate);

}  // namespace pith::litert
