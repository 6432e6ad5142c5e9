// How many bits a weight tensor is given, and its spelling in flags and in quantization configs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pith {

struct Precision {
  /// What integers stand for.
  enum class Coding : uint8_t {
    /// Even steps from an offset. Each block has both as reals.
    affine,
    /// Even steps around 0. A block's scale is one byte, in a unit that its row has.
    symmetric,
    /// The same, but the steps widen away from 0.
    table,
  };

  /// Reads a name, which for integers may be followed by "/" and a block or "channel".
  /// Throws a usage error.
  static Precision parse(std::string_view text);

  bool is_integer() const { return bits <= 8; }
  bool operator==(const Precision&) const = default;

  /// 32 leaves a tensor as it is.
  int bits = 32;
  /// How many consecutive weights of an output channel share their range. 0 is all of them.
  int64_t block = 0;
  Coding coding = Coding::affine;
};

namespace precisions {
inline constexpr Precision f32;
inline constexpr Precision f16{16};
inline constexpr Precision int8{8};
inline constexpr Precision int4{4, 32};
inline constexpr Precision sym8{8, 64, Precision::Coding::symmetric};
inline constexpr Precision int6{6, 64, Precision::Coding::symmetric};
inline constexpr Precision int5{5, 64, Precision::Coding::symmetric};
inline constexpr Precision lut4{4, 64, Precision::Coding::table};
}  // namespace precisions

/// Returns the names that `Precision::parse` knows, as "f32|f16".
std::string precision_names();

/// Returns the shortest text that `Precision::parse` reads as this.
std::string to_string(Precision precision);

}  // namespace pith
