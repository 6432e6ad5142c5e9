// Brings arrays as people save them into the batches and the types that a model's inputs take.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "tools/tensors/input_matching.h"

namespace pith {

/// The arrays of one sample, or of a stack of them. An array that its input takes stays as it is,
/// and so does one that cannot be made to fit, for the run to refuse.
///
/// - One without its batch axis gets it, and one that is short of a fixed batch is repeated.
/// - One with a further first axis, or with more than a batch, is a stack and is cut up.
/// - Floats become the input's floats, and integers its integers if it holds them all.
class Batches {
 public:
  /// Takes the values by their ports' indices. The ports must outlive it.
  Batches(std::span<const InputPort> ports, std::map<size_t, GivenInput> given);

  int64_t count() const { return (rows_ + step_ - 1) / step_; }
  std::map<std::string, PortValue> at(int64_t index) const;
  /// Returns a text such as "[4:8]", which is empty unless there are several.
  std::string place_of(int64_t index) const;

 private:
  /// The last batch overlaps the one before it, rather than fall short.
  int64_t start_of(int64_t index) const { return std::min(index * step_, rows_ - step_); }

  std::span<const InputPort> ports_;
  std::map<size_t, GivenInput> given_;
  /// The stacks' length, and how much of it each batch takes.
  int64_t rows_ = 1;
  int64_t step_ = 1;
};

}  // namespace pith
