// The smallest of the file's encodings that holds a weight matrix exactly, and its bytes.
#pragma once

#include <cstdint>
#include <optional>

#include "converter/system/output_file.h"
#include "optimizer/ir/constant.h"
#include "schema/encoding.h"

namespace pith {

/// A smaller matrix has little to gain from half floats, and runs faster without.
inline constexpr int64_t fewest_halved = 4096;

/// Whether the constant is quantized in a way that panels can hold.
bool has_integer_panels(const Constant& matrix);

/// Takes a matrix that is quantized to 8 bits. Returns, for each row of its panels, the sum of the
/// bytes that they store.
Constant sums_in_panels(const Constant& matrix);

/// A float32 constant of rank 2 or more that is not empty, as schema/encoding.h lays it out.
class Panels {
 public:
  /// Products in half floats read only f16 in place, so `for_halves` prefers it at any size.
  explicit Panels(Constant matrix, bool for_halves = false);

  /// The encoding's pointers are not set.
  const Encoding& encoding() const { return encoding_; }

  /// Where the parameters lie, from the start of the panels.
  struct Offsets {
    std::optional<uint64_t> scales;
    std::optional<uint64_t> minimums;
    std::optional<uint64_t> zero_points;
    std::optional<uint64_t> row_scales;
    std::optional<uint64_t> levels;
  };
  const Offsets& offsets() const { return offsets_; }

  /// Returns the first format version that has the encoding.
  uint32_t version() const {
    return encoding_.high_bits != 0 || offsets_.row_scales || offsets_.levels ? 2 : 1;
  }

  uint64_t bytes() const { return bytes_; }
  void stream(ByteSink sink) const;

 private:
  void choose_integer_encoding(const Quantization& quantization);
  void stream_parameters(const Quantization& quantization, ByteSink sink) const;

  Constant matrix_;
  Encoding encoding_;
  Offsets offsets_;
  uint64_t bytes_ = 0;
};

}  // namespace pith
