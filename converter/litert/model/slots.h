// The slots of those of LiteRT's FlatBuffer tables that Pith writes. Options are in builtins.def.
#pragma once

#include <cstdint>

namespace pith::litert {

inline constexpr const char* file_identifier = "TFL3";
/// The type of a variable's handle.
inline constexpr int8_t resource_code = 13;
/// The details of a tensor's scales are those of blocks.
inline constexpr uint8_t blocks_tag = 2;

// clang-format off
namespace slot {
namespace model { enum : uint8_t { version, codes, subgraphs, description, buffers, metadata = 6, signatures }; }
namespace code { enum : uint8_t { small_code, version = 2, code }; }
namespace subgraph { enum : uint8_t { tensors, inputs, outputs, operators, name }; }
namespace tensor { enum : uint8_t { shape, type, buffer, name, scales, signature = 7, has_rank }; }
namespace scales { enum : uint8_t { scales = 2, zero_points, details_tag, details, axis }; }
namespace blocks { enum : uint8_t { scales, zero_points, size }; }
namespace op { enum : uint8_t { code, inputs, outputs, options_tag, options }; }
namespace buffer { enum : uint8_t { data, offset, size }; }
namespace signature { enum : uint8_t { inputs, outputs, key, subgraph = 4 }; }
namespace named_index { enum : uint8_t { name, index }; }
}  // namespace slot
// clang-format on

}  // namespace pith::litert
