// How many bits a weight tensor is given, and its spelling in flags and plans.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pith {

struct Width {
  /// Reads "f32", "f16", "int8" or "int4", where the last two may be followed by "/" and a block or
  /// "channel". Throws a usage error.
  static Width parse(std::string_view text);

  bool is_integer() const { return bits <= 8; }
  bool operator==(const Width&) const = default;

  /// 32 leaves a tensor as it is.
  int bits = 32;
  /// How many consecutive weights of an output channel share their range. 0 is all of them.
  int64_t block = 0;
};

namespace widths {
inline constexpr Width f32;
inline constexpr Width f16{16};
inline constexpr Width int8{8};
inline constexpr Width int4{4, 32};
}  // namespace widths

/// The shortest text that `Width::parse` reads as this.
std::string to_string(Width width);

}  // namespace pith
