// The ranges and integers that samples have chosen for weight tensors, in the form that a plan's
// companion file holds.
//
// Most such integers are the nearest ones, and nearly all others are one level off. So only those
// differences are kept, which takes under two bits a weight at any precision.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/weights/quantizer.h"

namespace pith {

/// Encodes one tensor.
class RoundingWriter {
 public:
  /// The rows must come in order, each once its ranges are final.
  void add_row(const Ranges& ranges, std::span<const float> weights,
               std::span<const float> integers);
  std::string finish() &&;

 private:
  /// Where each row's record ends.
  std::vector<uint64_t> ends_;
  std::string records_;
};

/// A tensor is known by its values and its quantizer, so no rounding can meet other weights.
class Roundings {
 public:
  /// Throws an `Error` if the file is missing, or does not have this checksum.
  static Roundings read(const std::filesystem::path& path, uint64_t checksum);
  /// Returns the file's checksum.
  uint64_t write(const std::filesystem::path& path) const;

  void add(const Constant& matrix, const Quantizer& quantizer, std::string encoded);
  /// Returns what the quantizer would, but with the chosen integers, if there are any.
  std::optional<Constant> find(const Constant& matrix, const Quantizer& quantizer) const;
  size_t size() const { return tensors_.size(); }

 private:
  std::map<uint64_t, std::shared_ptr<const std::string>> tensors_;
};

/// Returns a checksum of these files' bytes, whatever their order. Throws an `Error`.
uint64_t checksum_of(std::span<const std::filesystem::path> files);

}  // namespace pith
