// The limits on what Pith converts and loads. Each is far above real use.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pith::limits {

inline constexpr size_t rank = 16;
inline constexpr int subgraph_depth = 32;
inline constexpr int function_depth = 64;
inline constexpr int64_t nodes = 5'000'000;
/// This also bounds every single size, even of an empty tensor.
inline constexpr int64_t tensor_bytes = int64_t{1} << 40;

}  // namespace pith::limits
